import { expect } from 'chai';
import { resourcesOf } from '../../../src/matching/requests.ts';
import { freeRoomOf } from '../../../src/placement/free-room.ts';
import { aScheduler } from '../../support/clusters.ts';
import { aNode } from '../../support/objects.ts';

const GPU = 'example.com/gpu';

describe("a remote's free room", () => {
  it('leaves out what is reserved, and the nodes that a plain pod cannot use', () => {
    const clusters = aScheduler({ east: [{ cpu: '8' }, { cpu: '2', [GPU]: '1' }] });
    const { nodes, inventory } = clusters.cache('east');
    const allocatable = { cpu: '64' };
    clusters.put(nodes, aNode('cordoned', { allocatable, unschedulable: true }));
    clusters.put(nodes, aNode('tainted', { allocatable, taints: [{ key: 'theirs', effect: 'NoSchedule' }] }));
    clusters.run('pod', { cpu: '3' });
    const { total, largestPods } = freeRoomOf(inventory, clusters.remotes.get('east').cluster);
    expect(total.get('cpu')).to.equal(7000n);
    expect(largestPods).to.deep.equal([
      resourcesOf({ cpu: '5', memory: '8Gi' }),
      resourcesOf({ cpu: '2', memory: '8Gi', [GPU]: '1' }),
    ]);
  });
});
