import { expect } from 'chai';
import { Policies } from '../../src/kube/kinds.ts';
import { concurrently } from '../support/concurrently.ts';
import { expectEventInNamespace } from '../support/events.ts';
import { succeeds } from '../support/lab-process.ts';
import { labWith } from '../support/offloading.ts';
import { WebService } from '../support/services.ts';
import { eventually, fetchText } from '../support/waiting.ts';

describe('returns', function () {
  this.timeout(120_000);
  let lab;
  before(async () => (lab = await labWith({})));

  const offload = ({ tenant }, ...flags) => succeeds(lab.cli(['offload', tenant.namespace, ...flags]));

  async function postsToHome(code) {
    const { text } = await fetchText(lab.info().spillway.metricsUrl);
    const series = `spillway_api_requests_total{remote="",method="POST",code="${code}"} `;
    const line = text.split('\n').find((each) => each.startsWith(series));
    return Number(line?.slice(series.length) ?? 0);
  }

  concurrently({
    'bring a rollout on a full home back, under the policy that offload writes': async () => {
      const web = await WebService.start(lab, { home: [4], east: [4] });
      await lab.home.client.delete(Policies, web.tenant.ref('offloading'));
      await offload(web);
      expect((await web.tenant.policy()).spec).to.include({ returnAfter: '10m' });
      await web.deploy(4, { annotations: { 'lab.spillway.dev/stop-for': '5s' } });
      await web.expectReady({ home: 4 });
      await web.change({ template: { metadata: { annotations: { 'lab.spillway.dev/stop-for': '1ms' } } } });
      await succeeds(
        lab.home.kubectl(['rollout', 'status', 'deployment/web', '-n', web.tenant.namespace, '--timeout=60s']),
      );
      // This stands for the ten minutes.
      await offload(web, '--return-after', '1s');
      await web.expectReady({ home: 4 }, 60_000);
    },

    'that a disruption budget blocks are not counted as throttled requests': async () => {
      const web = await WebService.start(lab, { east: [2] }, { returnAfter: '1s' });
      await Promise.all([web.deploy(2), web.protect({ maxUnavailable: 0 })]);
      await web.expectReady({ east: 2 });
      const [throttled, blocked] = [await postsToHome(429), await postsToHome('DisruptionBudget')];
      await lab.home.addNode(web.nodeName(), { [web.team.resource]: 2 });
      await expectEventInNamespace(web.tenant, 'ReturnBlocked', /disruption budget/);
      await eventually(async () => expect(await postsToHome('DisruptionBudget')).to.be.above(blocked));
      expect(await postsToHome(429)).to.equal(throttled);
    },
  });
});
