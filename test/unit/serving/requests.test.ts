import { expect } from 'chai';
import pino from 'pino';
import { httpServer, listen } from '../../../src/serving/listen.ts';
import { createApp, jsonBody } from '../../../src/serving/requests.ts';

describe('an endpoint', () => {
  const stop = new AbortController();
  let port;
  before(async () => {
    const app = createApp(pino({ enabled: false }), (routes) =>
      routes.post('/echo', jsonBody(1024), ({ body }, response) => response.json(body)),
    );
    port = await listen('a test', httpServer(app), { host: '127.0.0.1', port: 0 }, stop.signal);
  });
  after(() => stop.abort());

  for (const [status, text, body, path = '/echo', method = 'POST'] of [
    [400, 'not valid JSON', '{'],
    [400, 'nested more than 64', '['.repeat(65)],
    [413, 'larger than', ' '.repeat(2000)],
    [404, 'the routes are /echo', '{}', '/other'],
    [405, 'takes POST', '{}', '/echo', 'PUT'],
    [200, '[[[', JSON.stringify([`"${'['.repeat(65)}`])],
  ] as const) {
    it(`answers ${status} with "${text}"`, async () => {
      const response = await fetch(`http://127.0.0.1:${port}${path}`, { method, body });
      expect(response.status).to.equal(status);
      expect(await response.text()).to.include(text);
    });
  }
});
