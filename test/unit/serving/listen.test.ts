import { expect } from 'chai';
import { httpServer, listen, shedConnections } from '../../../src/serving/listen.ts';

describe('a server that is stopping', () => {
  it('still answers, and tells each client not to use its connection again', async () => {
    const [stop, end] = [new AbortController(), new AbortController()];
    const server = httpServer((_, response) => response.end());
    shedConnections(server, stop.signal);
    const port = await listen('a test', server, { host: '127.0.0.1', port: 0 }, end.signal);
    const connection = async () => (await fetch(`http://127.0.0.1:${port}`)).headers.get('connection');
    try {
      expect(await connection()).to.equal('keep-alive');
      stop.abort();
      expect(await connection()).to.equal('close');
    } finally {
      end.abort();
    }
  });
});
