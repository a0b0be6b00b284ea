import { expect } from 'chai';
import { aScheduler } from '../../support/clusters.ts';
import { aContainer } from '../../support/objects.ts';

describe('a resize', () => {
  function resize(clusters, name, cpu) {
    clusters.edit(name, {
      spec: { containers: [{ ...clusters.pod(name).spec.containers[0], resources: { requests: { cpu } } }] },
    });
    return clusters.scheduler.admitResize(clusters.pod(name), clusters.copyOf(name).pod, clusters.remotes.get('east'))
      ?.reason;
  }
  function running() {
    const clusters = aScheduler({ east: [{ cpu: '64' }] }, { budget: { cpu: '4' } });
    for (const name of ['first', 'second']) clusters.run(name, { cpu: '1' });
    return clusters;
  }

  it('is charged before the copy has it, so that two cannot count on the same share', () => {
    const clusters = running();
    expect([resize(clusters, 'first', '3'), resize(clusters, 'second', '2')]).to.deep.equal([undefined, 'Deferred']);
  });

  it('gives the share back when it is withdrawn', () => {
    const clusters = running();
    resize(clusters, 'first', '3');
    resize(clusters, 'first', '1');
    expect(resize(clusters, 'second', '3')).to.equal(undefined);
  });

  it('is infeasible above the whole budget', () => expect(resize(running(), 'first', '5')).to.equal('Infeasible'));

  it('may shrink a pod although the budget is overspent', () => {
    const clusters = running();
    clusters.setPolicy({ budget: { cpu: '100m' } });
    expect(resize(clusters, 'first', '500m')).to.equal(undefined);
  });

  it('does not take a share that a pod ahead of it waits for', () => {
    const clusters = running();
    clusters.create('urgent', { cpu: '3', priority: 9 });
    expect(resize(clusters, 'first', '2')).to.equal('Deferred');
  });
});

describe('a new leader that cannot reach the remote', () => {
  it('charges a pod whose resize is pending at the size that it has', () => {
    const clusters = aScheduler({ east: [{ cpu: '4' }] }, { budget: { cpu: '1' } });
    clusters.run('pod', { cpu: '100m' });
    const status = {
      conditions: [...clusters.pod('pod').status.conditions, { type: 'PodResizePending', reason: 'Deferred' }],
      containerStatuses: [{ name: 'main', resources: { requests: { cpu: '100m' } } }],
    };
    clusters.edit('pod', { spec: { containers: [aContainer({ cpu: '60' })] }, status });
    clusters.remotes.get('east').connection.setHealth({ unavailable: 'it is down' });
    clusters.elect();
    expect(clusters.scheduler.reservations.usedBy('team').get('cpu')).to.equal(100n);
  });
});
