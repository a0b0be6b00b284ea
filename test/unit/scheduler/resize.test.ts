import { expect } from 'chai';
import { aScheduler } from '../../support/clusters.ts';
import { aContainer } from '../../support/objects.ts';

describe('a resize', () => {
  function resize(lab, name, cpu) {
    lab.edit(name, {
      spec: { containers: [{ ...lab.pod(name).spec.containers[0], resources: { requests: { cpu } } }] },
    });
    return lab.scheduler.admitResize(lab.pod(name), lab.copyOf(name).pod, lab.remotes.get('east'))?.reason;
  }
  function running() {
    const lab = aScheduler({ east: [{ cpu: '64' }] }, { budget: { cpu: '4' } });
    for (const name of ['first', 'second']) lab.run(name, { cpu: '1' });
    return lab;
  }

  it('is charged before the copy has it, so that two cannot count on the same share', () => {
    const lab = running();
    expect([resize(lab, 'first', '3'), resize(lab, 'second', '2')]).to.deep.equal([undefined, 'Deferred']);
  });

  it('gives the share back when it is withdrawn', () => {
    const lab = running();
    resize(lab, 'first', '3');
    resize(lab, 'first', '1');
    expect(resize(lab, 'second', '3')).to.equal(undefined);
  });

  it('is infeasible above the whole budget', () => expect(resize(running(), 'first', '5')).to.equal('Infeasible'));

  it('may shrink a pod although the budget is overspent', () => {
    const lab = running();
    lab.setPolicy({ budget: { cpu: '100m' } });
    expect(resize(lab, 'first', '500m')).to.equal(undefined);
  });

  it('does not take a share that a pod ahead of it waits for', () => {
    const lab = running();
    lab.create('urgent', { cpu: '3', priority: 9 });
    expect(resize(lab, 'first', '2')).to.equal('Deferred');
  });
});

describe('a new leader that cannot reach the remote', () => {
  it('charges a pod whose resize is pending at the size that it has', () => {
    const lab = aScheduler({ east: [{ cpu: '4' }] }, { budget: { cpu: '1' } });
    lab.run('pod', { cpu: '100m' });
    const status = {
      conditions: [...lab.pod('pod').status.conditions, { type: 'PodResizePending', reason: 'Deferred' }],
      containerStatuses: [{ name: 'main', resources: { requests: { cpu: '100m' } } }],
    };
    lab.edit('pod', { spec: { containers: [aContainer({ cpu: '60' })] }, status });
    lab.remotes.get('east').connection.setHealth({ unavailable: 'it is down' });
    lab.elect();
    expect(lab.scheduler.state.reservations.usedBy('team').get('cpu')).to.equal(100n);
  });
});
