import { expect } from 'chai';
import { Pods } from '../../../src/kube/kinds.ts';
import { aNode } from '../builders.ts';
import { besiege, TRICKS } from '../generated/hostile-tenant.ts';
import { aWorld } from '../world.ts';

// A pod queues for a budget only if it fits on a node, so some tricks need a node that is larger than the budget of 4 CPUs.
for (const cpu of ['4', '8']) {
  describe(`another tenant's pods start beside a hostile one's, on a node of ${cpu} CPUs`, () => {
    for (const trick of Object.keys(TRICKS)) {
      it(trick, async () => {
        const world = await aWorld({ east: [aNode({ cpu })] }, { rules: { east: { tokenLifetime: '720h' } } });
        await besiege(world, [trick]);
        const phases = world.home.list(Pods, 'honest').map(({ status }) => status.phase);
        expect(phases).to.deep.equal(Array(6).fill('Succeeded'));
        await world.cleanUp();
      });
    }
  });
}
