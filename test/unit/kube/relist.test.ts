import { expect } from 'chai';
import { systemClock } from '../../../src/kube/clock.ts';
import { Informer } from '../../../src/kube/informer.ts';
import { Pods } from '../../../src/kube/kinds.ts';
import { silent } from '../../support/clusters.ts';

const listing = (name, signal?) => ({
  signal,
  clock: systemClock,
  *pages() {
    yield { items: [{ metadata: { name, resourceVersion: '1' } }], metadata: { resourceVersion: '1' } };
  },
});

describe('a second list of a synced cache', () => {
  let informer;
  beforeEach(async () => {
    informer = new Informer(Pods, { log: silent });
    await informer.list(listing('old'));
  });

  it('lets waiting work go first, and then ends level with the server', async () => {
    let seen;
    setImmediate(() => (seen = [...informer.keys()]));
    await informer.list(listing('new'));
    expect(seen).to.deep.equal(['old']);
    expect([...informer.keys()]).to.deep.equal(['new']);
  });

  it('neither forgets nor steps back from a listed object when the answer to an earlier write arrives late', async () => {
    const at = (resourceVersion, name) => ({ metadata: { name, resourceVersion } });
    await informer.list({
      clock: systemClock,
      *pages() {
        yield { items: [at('18', 'listed')], metadata: { resourceVersion: '20' } };
        for (const late of [at('15', 'listed'), at('16', 'deleted'), at('21', 'newer')]) informer.assume(late);
        yield { items: [], metadata: { resourceVersion: '20' } };
      },
    });
    expect([...informer.keys()]).to.deep.equal(['listed', 'newer']);
    expect(informer.get('listed').metadata.resourceVersion).to.equal('18');
  });

  it('stores no more of a page once its client has been stopped', async () => {
    const stop = new AbortController();
    setImmediate(() => stop.abort());
    expect(await informer.list(listing('new', stop.signal)).catch((error) => error.name)).to.equal('AbortError');
    expect([...informer.keys()]).to.deep.equal(['old']);
  });
});
