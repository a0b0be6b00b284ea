import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { KubeClient, uncompressed } from '../../../src/kube/client.ts';
import { systemClock } from '../../../src/kube/clock.ts';
import { TooLargeError, UnreachableError } from '../../../src/kube/errors.ts';
import { MAX_REPLY_MIB } from '../../../src/kube/limits.ts';
import { failureOf } from '../../support/failures.ts';

const READ = { path: '/thing' };
const WRITE = { method: 'POST', path: '/thing', body: {} };

const ok = (response) => response.end('{"ok":true}');
const reset = (response) => response.socket.resetAndDestroy();
const closed = (response) => response.socket.end();
const refused = (code, seconds?) => (response) =>
  response.writeHead(code, seconds === undefined ? {} : { 'retry-after': seconds }).end();
const gzipped = (body) => (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(body);

describe('the client', () => {
  let server, access, requests, waitsMs;

  /** The server gives these answers in turn, and then repeats the last. Waiting takes no real time. */
  async function aClientOf(...answers) {
    [requests, waitsMs] = [[], []];
    server = createServer((request, response) => (answers[requests.push(request) - 1] ?? answers.at(-1))(response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    access = { cluster: { server: `http://127.0.0.1:${server.address().port}` }, user: {} };
    const clock = {
      ...systemClock,
      monotonicMs: () => waitsMs.reduce((total, each) => total + each, 0),
      after: (delayMs, task) => (waitsMs.push(delayMs), systemClock.after(0, task)),
    };
    return new KubeClient(access, { clock });
  }
  afterEach(() => server.close().closeAllConnections());

  it('reads again, a second later, after a connection is reset or closed', async () => {
    const client = await aClientOf(reset, closed, ok);
    expect(await client.call(READ)).to.deep.equal({ ok: true });
    expect(waitsMs).to.deep.equal([1000, 1000]);
  });

  it('never writes again after a reset, since the write may have been carried out', async () => {
    const client = await aClientOf(reset, ok);
    expect(await failureOf(client.call(WRITE))).to.be.instanceOf(UnreachableError);
    expect(requests).to.have.length(1);
  });

  it('does not read again on a connection that it has dropped itself', async () => {
    const client = await aClientOf(() => client.transport.disconnect(), ok);
    expect(await failureOf(client.call(READ))).to.be.instanceOf(UnreachableError);
    expect(requests).to.have.length(1);
  });

  it('repeats even a write after a 429 or any 5xx with Retry-After', async () => {
    const client = await aClientOf(refused(429, '2'), refused(500, '0'), refused(503, '3'), refused(504, '1'), ok);
    expect(await client.call(WRITE)).to.deep.equal({ ok: true });
    expect(waitsMs).to.deep.equal([2000, 1000, 3000, 1000]);
  });

  for (const [what, answer, call] of [
    ['a 503 without Retry-After', refused(503), READ],
    ['a Retry-After that is no number', refused(503, 'soon'), READ],
    ['a 403 with Retry-After', refused(403, '1'), READ],
    ['a call that is to be tried once', refused(503, '1'), { ...READ, isTriedOnce: true }],
  ] as const) {
    it(`does not retry ${what}`, async () => {
      await failureOf((await aClientOf(answer, ok)).call(call));
      expect(requests).to.have.length(1);
    });
  }

  it('gives up after ten retries', async () => {
    expect(await failureOf((await aClientOf(refused(503, '1'))).call(READ))).to.include({ code: 503 });
    expect(requests).to.have.length(11);
  });

  it("gives up sooner once the call's timeout has passed", async () => {
    await failureOf((await aClientOf(reset)).call({ ...READ, timeoutMs: 3000 }));
    expect(waitsMs).to.deep.equal([1000, 1000, 1000]);
  });

  it('asks for gzip, except for a stream and where the kubeconfig disables compression', async () => {
    const client = await aClientOf(gzipped(gzipSync('{"name":"é"}')), ok);
    expect(await client.call(READ)).to.deep.equal({ name: 'é' });
    (await client.request(READ)).close();
    await new KubeClient(uncompressed(access)).call(READ);
    expect(requests.map(({ headers }) => headers['accept-encoding'])).to.deep.equal(['gzip', undefined, undefined]);
  });

  it('applies the limit on a reply to its size after decompression', async () => {
    const client = await aClientOf(gzipped(gzipSync(`"${'x'.repeat(MAX_REPLY_MIB * 2 ** 20)}"`)));
    expect(await failureOf(client.call(READ))).to.be.instanceOf(TooLargeError);
  });

  it('fails on a compressed reply that is damaged or cut short', async () => {
    const start = gzipSync('{"ok":true}').subarray(0, 15);
    const cut = (response) =>
      response.writeHead(200, { 'content-encoding': 'gzip' }).write(start, () => closed(response));
    const client = await aClientOf(gzipped('not gzip'), gzipped(start), cut);
    for (let call = 0; call < 3; call++) expect(await failureOf(client.call(READ))).to.be.instanceOf(UnreachableError);
  });
});
