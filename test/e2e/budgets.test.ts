import { expect } from 'chai';
import { BUDGET_GATE } from '../../src/api/names.ts';
import { Pods, Policies, RemoteClusters } from '../../src/kube/kinds.ts';
import { selecting } from '../support/builders.ts';
import { gatesOf, ungate, witness } from '../support/budgets.ts';
import { concurrently } from '../support/concurrently.ts';
import { expectEvent } from '../support/events.ts';
import type { Lab } from '../support/lab.ts';
import { aTenant, changeRemote, labWith, type Tenant } from '../support/offloading.ts';
import { onlyOn, preferablyOn } from '../support/policies.ts';
import { consistently, eventually } from '../support/waiting.ts';

describe('budgets', () => {
  let lab: Lab;
  before(async () => {
    lab = await labWith({
      home: {},
      east: { cpu: 32, labels: { disk: 'ssd' } },
      west: { cpu: 32, labels: { disk: 'ssd' } },
    });
  });

  const remove = (tenant: Tenant, name: string) => lab.home.client.delete(Pods, tenant.ref(name));

  describe('side by side', () => {
    const watching = new AbortController();
    before(() => changeRemote(lab, 'west', { case: 'budgets' }, { budget: { cpu: '3' } }));
    after(() => watching.abort());
    const onEast = (budget: Record<string, string>) => aTenant(lab, { ...onlyOn('east'), budget });

    concurrently({
      "a cluster's budget is shared by namespaces, and both statuses show usage": async () => {
        const [first, second] = await Promise.all([aTenant(lab, onlyOn('west')), aTenant(lab, onlyOn('west'))]);
        const seen = await witness(second, watching.signal);
        const expectUsage = (ofFirst: object, ofCluster: object) =>
          eventually(async () => {
            expect((await first.policy()).status?.usage).to.include(ofFirst);
            expect((await lab.home.client.get(RemoteClusters, { name: 'west' }))?.status?.usage).to.include(ofCluster);
          });
        await first.createPod('pod', { cpu: '2' });
        await second.createPod('small', { cpu: '1' });
        await Promise.all([first.expectRunsIn('pod', 'west'), second.expectRunsIn('small', 'west')]);
        await second.createPod('pod', { cpu: '1' });
        await expectEvent(second, 'pod', 'WaitingForBudget', /budget of the RemoteCluster west \(3 cpu\) is spent/);
        await expectUsage({ cpu: '2', pods: '1' }, { cpu: '3', pods: '2' });
        await consistently(() => expect(seen.most).to.equal(1));
        await remove(first, 'pod');
        await second.expectRunsIn('pod', 'west');
        await expectUsage({ cpu: '0', pods: '0' }, { cpu: '2', pods: '2' });
      },

      'pods that can never fit the budget, or any node, say so and block nobody': async () => {
        const tenant = await onEast({ cpu: '2' });
        await tenant.createPod('huge', { cpu: '3' });
        await tenant.createPod('picky', { cpu: '2', nodeSelector: { disk: 'tape' } });
        await tenant.createPod('small', { cpu: '2' });
        await tenant.expectRunsIn('small', 'east');
        await expectEvent(tenant, 'huge', 'ExceedsBudget', /needs 3 cpu, and the whole budget is 2/);
        await expectEvent(tenant, 'picky', 'WaitingForRoom', /east: 0\/1 nodes fit/);
        await lab.home.client.patch(Policies, tenant.ref('offloading'), { spec: { budget: { cpu: '5' } } });
        await tenant.expectRunsIn('huge', 'east');
      },

      'a pod whose gate someone removes still waits for the budget': async () => {
        const tenant = await onEast({ pods: '1' });
        await tenant.createPod('first');
        await tenant.expectRunsIn('first', 'east');
        expect(gatesOf(await tenant.createPod('second'))).to.deep.equal([BUDGET_GATE]);
        await ungate(tenant, 'second');
        await tenant.expectWaiting('second', /budget of the namespace .* is spent/);
        await remove(tenant, 'first');
        await tenant.expectRunsIn('second', 'east');
      },

      'removing the budget frees the gated pods': async () => {
        const tenant = await onEast({ pods: '0' });
        await tenant.createPod('pod');
        await expectEvent(tenant, 'pod', 'ExceedsBudget', /the whole budget is 0/);
        await lab.home.client.patch(Policies, tenant.ref('offloading'), { spec: { budget: null } });
        await tenant.expectRunsIn('pod', 'east');
      },

      'a spent budget does not stop a pod that fits at home': async () => {
        const tenant = await aTenant(lab, { ...preferablyOn('east'), budget: { pods: '1' } });
        await tenant.createPod('first');
        await tenant.expectRunsIn('first', 'east');
        expect(gatesOf(await tenant.createPod('second'))).to.not.include(BUDGET_GATE);
        await tenant.expectRunsIn('second', 'home');
      },

      "a pod with a virtual node's name and two affinity terms is gated, and runs there alone": async () => {
        const tenant = await aTenant(lab, { budget: { pods: '1' } });
        const nodeSelectorTerms = ['nvme', 'ssd'].flatMap((disk) => selecting('disk', disk).nodeSelectorTerms);
        const required = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
        // West would win the ranking otherwise.
        const preferred = [
          { weight: 100, preference: selecting('spillway.dev/cluster', 'west').nodeSelectorTerms[0]! },
        ];
        const affinity = { nodeAffinity: { ...required, preferredDuringSchedulingIgnoredDuringExecution: preferred } };
        const pod = await tenant.createPod('pod', { nodeName: 'spillway-east', affinity });
        expect([pod.spec.nodeName, gatesOf(pod)]).to.deep.equal([undefined, [BUDGET_GATE]]);
        await tenant.expectRunsIn('pod', 'east');
        expect((await tenant.copy('pod')).spec.affinity?.nodeAffinity).to.deep.include(required);
      },
    });
  });
});
