import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect } from 'chai';
import { KubeClient } from '../../../src/kube/client.ts';
import { systemClock } from '../../../src/kube/clock.ts';
import { TooLargeError } from '../../../src/kube/errors.ts';
import { Informer } from '../../../src/kube/informer.ts';
import { Pods } from '../../../src/kube/kinds.ts';
import { silent } from '../../support/clusters.ts';

const named = (name) => ({ metadata: { name, resourceVersion: '1' } });
const listing = (...names) => ({
  clock: systemClock,
  *pages() {
    yield { items: names.map(named), metadata: { resourceVersion: '1' } };
  },
});

describe('the limits on what a server sends', () => {
  it('are no obstacle to a list of huge objects, which is read in smaller pages', async () => {
    const server = createServer((request, response) => {
      const count = Math.min(Number(new URL(request.url, 'http://127.0.0.1').searchParams.get('limit')), 33);
      response.end(JSON.stringify({ metadata: {}, items: Array(count).fill({ padding: 'x'.repeat(2 ** 20) }) }));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const client = new KubeClient({ cluster: { server: `http://127.0.0.1:${server.address().port}` }, user: {} });
    const items = await client.list(Pods).finally(() => server.close().closeAllConnections());
    expect(items).to.have.length(8);
  });

  it('stop a list or a watch that brings too many objects, forget none, and let a shorter list through', async () => {
    const informer = new Informer(Pods, { log: silent, maxObjects: 2 });
    await informer.list(listing('a', 'b'));
    expect(() => informer.receive({ type: 'ADDED', object: named('c') })).to.throw(
      TooLargeError,
      'more than 2 objects',
    );
    expect(await informer.list(listing('a', 'b', 'c')).catch((error) => error)).to.be.instanceOf(TooLargeError);
    expect([...informer.keys()]).to.deep.equal(['a', 'b']);
    // The first list after that drops the objects that have gone, which makes room for the second.
    await informer.list(listing('d')).catch(() => informer.list(listing('d')));
    expect([...informer.keys()]).to.deep.equal(['d']);
  });
});
