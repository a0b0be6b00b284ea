import { expect } from 'chai';
import { Pods } from '../../../src/kube/kinds.ts';
import { aNode } from '../builders.ts';
import { besiege, TRICKS } from '../generated/hostile-tenant.ts';
import { aWorld } from '../world.ts';

describe("another tenant's pods start beside a hostile one's", () => {
  for (const trick of Object.keys(TRICKS)) {
    it(trick, async () => {
      const world = await aWorld({ east: [aNode({ cpu: '4' })] }, { rules: { east: { tokenLifetime: '720h' } } });
      await besiege(world, [trick]);
      const phases = world.home.list(Pods, 'honest').map(({ status }) => status.phase);
      expect(phases).to.deep.equal(Array(6).fill('Succeeded'));
      await world.cleanUp();
    });
  }
});
