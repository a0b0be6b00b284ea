import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect } from 'chai';
import { KubeClient } from '../../../src/kube/client.ts';
import { evict } from '../../../src/kube/eviction.ts';
import { aPod } from '../../support/objects.ts';

const status = (details) => ['application/json', JSON.stringify({ code: 429, reason: 'TooManyRequests', details })];

describe('the outcome of an eviction that is answered with 429', () => {
  for (const [what, [contentType, body], outcome] of [
    ['a disruption budget forbids it', status({ causes: [{ reason: 'DisruptionBudget' }] }), 'DisruptionBudget'],
    ['Priority and Fairness throttles it', ['text/plain', 'Too many requests, please try again later.'], 429],
    ['its status has no cause', status({ retryAfterSeconds: 1 }), 429],
  ] as const) {
    it(`is ${outcome} if ${what}`, async () => {
      const server = createServer((_, response) => response.writeHead(429, { 'content-type': contentType }).end(body));
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const observed = [];
      const access = { cluster: { server: `http://127.0.0.1:${server.address().port}` }, user: {} };
      const client = new KubeClient(access, { observe: (...heard) => observed.push(heard) });
      const error = await evict(client, aPod()).catch((refusal) => refusal);
      server.close().closeAllConnections();
      expect(error).to.include({ code: 429 });
      expect(observed).to.deep.equal([['POST', outcome]]);
    });
  }
});
