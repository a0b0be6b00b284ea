import { expect } from 'chai';
import { PREFERRED_TOPOLOGY_ANNOTATION, REQUIRED_TOPOLOGY_ANNOTATION } from '../../../src/api/names.ts';
import { requiredTermsOf } from '../../../src/matching/node-affinity.ts';
import { gangRecordOf } from '../../../src/translation/gang.ts';
import { aFleet, GPU, gpus, memberOf } from '../../support/gangs.ts';
import { add, on, preempting, stopVictims } from './fleet-steps.ts';

const RACK = 'example.com/rack';
const required = { annotations: { [REQUIRED_TOPOLOGY_ANNOTATION]: RACK } };

/** One node in each rack, with that many GPUs. */
const racks = (counts) =>
  Object.entries(counts).map(([rack, count]) => ({ cpu: '64', [GPU]: String(count), labels: { [RACK]: rack } }));

function racksOf(fleet) {
  const copies = fleet
    .cache('east')
    .copies.all()
    .filter(({ homeUid }) => homeUid.startsWith('train'));
  return copies.map(({ pod }) => fleet.cache('east').nodes.get(pod.spec.nodeName).labels[RACK]).sort();
}

describe('a gang with a topology', () => {
  for (const key of ['kueue.x-k8s.io/podset-required-topology', 'kai.scheduler/topology-required-placement']) {
    it(`honours ${key}`, async () => {
      const fleet = aFleet({ east: racks({ a: 1, b: 2 }) });
      fleet.submit('train', 2, { annotations: { [key]: RACK } });
      await fleet.settle();
      expect(racksOf(fleet)).to.deep.equal(['b', 'b']);
    });
  }

  it('says that no node has its label', async () => {
    const fleet = aFleet({ east: racks({ a: 2 }) });
    fleet.submit('train', 2, { annotations: { [REQUIRED_TOPOLOGY_ANNOTATION]: 'example.com/row' } });
    await fleet.settleAndExplain();
    expect(fleet.reasonOn('train-0').message).to.include('one domain of example.com/row, and no node has such a label');
  });

  it('is held to its domain at home, and so is a member that comes later', async () => {
    const fleet = aFleet({ home: racks({ a: 1, b: 3 }), east: [] }, { podOffloadingStrategy: 'LocalAndRemote' });
    fleet.submit('train', 2, required);
    await fleet.settle();
    await add(fleet, 'train-2', memberOf('train', 2, { ...gpus(1), ...required }));
    for (const name of ['train-0', 'train-2'])
      expect(requiredTermsOf(fleet.pod(name).spec.affinity), name).to.deep.equal([
        { matchExpressions: [{ key: RACK, operator: 'In', values: ['b'] }] },
      ]);
  });

  it('takes a domain of a node template, although no domain of real nodes holds it', async () => {
    const nodeTemplates = [{ labels: { [RACK]: ['x', 'y'] }, allocatable: { [GPU]: '1' }, maxNodes: 3 }];
    const fleet = aFleet({ east: { nodes: racks({ a: 2, b: 2 }), nodeTemplates } });
    fleet.submit('train', 3, required);
    await fleet.settle();
    expect(gangRecordOf(fleet.pod('train-0')).domains.required).to.deep.equal({ [RACK]: 'x' });
  });

  it('has a later member try the domains that a preference gave it first, also under a new leader', async () => {
    const fleet = aFleet({ east: racks({ a: 1, b: 4 }) });
    const preferred = { annotations: { [PREFERRED_TOPOLOGY_ANNOTATION]: RACK } };
    fleet.submit('train', 2, preferred);
    await fleet.settle();
    fleet.elect();
    for (const index of [2, 3]) await add(fleet, `train-${index}`, memberOf('train', 2, { ...gpus(1), ...preferred }));
    expect(racksOf(fleet)).to.deep.equal(['b', 'b', 'b', 'b']);
    await add(fleet, 'train-4', memberOf('train', 2, { ...gpus(1), ...preferred }));
    expect(racksOf(fleet)).to.include('a');
  });

  it('preempts in the one domain where that does the least harm', async () => {
    const fleet = aFleet({ east: preempting(racks({ a: 3, b: 4 })) });
    for (const name of ['a-0', 'a-1', 'a-2', 'b-0', 'b-1'])
      await add(fleet, name, { ...gpus(1), ...on(name.startsWith('a') ? 'east-0' : 'east-1') });
    fleet.submit('train', 3, { ...required, priority: 100 });
    await fleet.settle();
    expect(fleet.stopping.join()).to.match(/^b-\d$/);
    await stopVictims(fleet);
    expect(racksOf(fleet)).to.deep.equal(['b', 'b', 'b']);
  });
});
