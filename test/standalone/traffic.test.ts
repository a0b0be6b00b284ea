import { needsContainers } from '../support/containers.ts';
import { privateLab } from '../support/lab.ts';
import { expectNoCallLost } from '../support/moving-service.ts';
import { changeRemote } from '../support/offloading.ts';

describe('real traffic over a Routed network', function () {
  this.timeout(400_000);
  needsContainers();
  let lab;

  before(async () => {
    lab = await privateLab({ labArgs: ['--containers-on', 'home,east,west', '--kube-proxy', '--link-nodes'] });
    await changeRemote(lab, 'east', { price: 'low' }, { network: 'Routed', cost: 1 });
    await changeRemote(lab, 'west', { price: 'high' }, { network: 'Routed', cost: 2 });
  });
  after(() => lab?.stop());

  it('loses no call while a Deployment spills, is drained from one remote to another, and returns home', () =>
    expectNoCallLost(lab, (web) => web.drain(lab.east, '120s', 'east-node')));
});
