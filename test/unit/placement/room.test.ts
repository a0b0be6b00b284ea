import { expect } from 'chai';
import { podInfoOf } from '../../../src/placement/inventory/pod-info.ts';
import { findRoom } from '../../../src/placement/room.ts';
import { poolsOf } from '../../../src/placement/inventory/templates.ts';
import { aPod, aRemoteCluster } from '../../support/builders.ts';
import { inventoryOf } from './remote-facts.ts';

describe('findRoom', () => {
  const asking = (cpu: string) => podInfoOf(aPod({ cpu }));
  const pools = poolsOf(
    aRemoteCluster({ nodeTemplates: [{ labels: { pool: 'big' }, allocatable: { cpu: '8' }, maxNodes: 2 }] }),
  );

  it('never adds nodes together, and counts the nodes per cause', () => {
    const inventory = inventoryOf({}, { cpu: '3' }, { taints: [{ key: 'gpu', value: 'true', effect: 'NoSchedule' }] });
    expect(findRoom(asking('6'), inventory, [])).to.deep.equal({
      reason: 'resources',
      causes: ['nodeSize', 'taint'],
      message: '0/3 nodes fit: 2 have less than 6 cpu free (most: 4), 1 has the untolerated taint gpu=true:NoSchedule',
    });
  });

  it('takes the tightest real node, before any template', () => {
    expect(findRoom(asking('2'), inventoryOf({}, { cpu: '2' }), pools)).to.nested.include({
      'node.name': 'n1',
      room: 3,
    });
  });

  it('says why a template does not help', () => {
    expect(findRoom(asking('9'), inventoryOf(), pools)).to.deep.equal({
      reason: 'nodeTemplates',
      causes: ['nodeSize', 'nodeTemplates'],
      message: 'there are no nodes; nodeTemplates[0] has less than 9 cpu free (most: 8)',
    });
  });
});
