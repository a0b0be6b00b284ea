import { expect } from 'chai';
import { RemoteClusters } from '../../src/kube/kinds.ts';
import { CATALOGUE } from '../../src/telemetry/catalogue.ts';
import { sharedLab } from '../support/lab.ts';
import { aTenant, changeRemote, labWith } from '../support/offloading.ts';
import { onlyOn } from '../support/policies.ts';
import {
  DASHBOARDS,
  expectPromtoolToPass,
  isAboutTunnels,
  needPrometheus,
  PANEL_QUERIES,
  startPrometheus,
} from '../support/prometheus.ts';
import { consistently, eventually } from '../support/waiting.ts';

describe('a real Prometheus that scrapes Spillway', () => {
  let lab, prometheus, tenant;
  const scrape = async () => (await fetch(lab.info().spillway.metricsUrl)).text();

  before(async function () {
    needPrometheus(this);
    lab = await sharedLab();
    prometheus = await startPrometheus(lab.info().spillway.metricsUrl);
    await labWith({ east: { cpu: 8, 'example.com/gpu': 1 }, west: {} });
    // Under a budget the leader binds every pod, so the extender has to be asked before there is one.
    const early = await aTenant(lab, onlyOn('east'));
    await early.createPod('early', { exitCode: 0 });
    await eventually(async () => expect((await early.pod('early')).status.phase).to.equal('Succeeded'));
    await changeRemote(
      lab,
      'east',
      { metered: 'true' },
      { sharing: 'Fair', budget: { cpu: '6' }, prices: { cpu: '0.03' } },
    );
    tenant = await aTenant(lab, { ...onlyOn('east'), budget: { cpu: '2' } });
    // A rate needs a sample from before the load.
    await eventually(async () => expect(await prometheus.values('up')).to.deep.equal([1]));
  });
  after(async () => {
    await prometheus?.stop();
    await lab?.reset();
  });

  it('reads the pods, room and budgets that are there', async () => {
    for (const name of ['a', 'b', 'c']) await tenant.createPod(name, { cpu: '1' });
    const expected = {
      'spillway_remote_up{remote="east"}': 1,
      'spillway_pods{remote="east",phase="Running"}': 2,
      'spillway_pods{remote="west",phase="Running"}': 0,
      'spillway_holds{remote="east"}': 0,
      'spillway_remote_allocatable{remote="east",resource="cpu"}': 8,
      'spillway_remote_allocatable{remote="east",resource="memory"}': 16 * 2 ** 30,
      'spillway_remote_free{remote="east",resource="cpu"}': 6,
      'spillway_remote_requests{remote="east",resource="cpu"}': 2,
      'spillway_budget_limit{scope="remote",name="east"}': 6,
      'spillway_budget_used{scope="remote",name="east"}': 2,
      [`spillway_budget_used{scope="namespace",name="${tenant.namespace}"}`]: 2,
      [`spillway_gated_pods{home_namespace="${tenant.namespace}"}`]: 1,
      spillway_unscheduled_pods: 0,
      spillway_leader: 1,
    };
    await eventually(async () => {
      for (const [query, value] of Object.entries(expected)) {
        expect(await prometheus.values(query), query).to.deep.equal([value]);
      }
    });
  });

  it('has data for every dashboard query, under load', async () => {
    const busy = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
    const limits = { memory: '1Gi', 'example.com/gpu': '1' };
    await busy.createPod('device', { container: { resources: { limits } } });
    let sent = 0;
    let empty = PANEL_QUERIES.filter((query) => !isAboutTunnels(query));
    expect(empty).to.have.length.above(40);
    await eventually(async () => {
      await Promise.all([1, 2, 3].map(() => busy.createPod(`load-${sent++}`, { cpu: '10m', exitCode: 0 })));
      const answers = await Promise.all(empty.map(prometheus.values));
      empty = empty.filter((_, index) => !answers[index].some(Number.isFinite));
      expect(empty, empty.join('\n')).to.deep.equal([]);
    });
  });

  it("lists the remotes for the dashboard's variable", async () => {
    const { query } = DASHBOARDS.flatMap(({ templating }) => templating.list).find(({ name }) => name === 'remote');
    const [, metric, label] = /^label_values\((\w+), (\w+)\)$/.exec(query)!;
    expect(await prometheus.get(`label/${label}/values`, { 'match[]': metric })).to.include.members(['east', 'west']);
  });

  it('gets every metric of the catalogue, in a form that promtool passes', async () => {
    const text = await scrape();
    for (const name of Object.keys(CATALOGUE).filter((each) => !isAboutTunnels(each)))
      expect(text).to.match(new RegExp(`^spillway_${name}(_count)?[{ ]`, 'm'));
    await expectPromtoolToPass(['check', 'metrics'], { input: text });
  });

  it('evaluates every alert, and finds nothing critical', async () => {
    await eventually(async () => {
      const { groups } = await prometheus.get('rules');
      expect(groups, 'the rule groups').to.not.have.length(0);
      const [{ rules }] = groups;
      for (const { name, health, lastError } of rules) expect(health, `${name}: ${lastError}`).to.equal('ok');
      expect(await prometheus.values('ALERTS{severity="critical"}')).to.deep.equal([]);
    });
  });

  it("loses a remote's series when the remote goes", async () => {
    const ofWest = '{remote="west",job="spillway"}';
    expect(await prometheus.values(ofWest)).to.have.length.above(20);
    await lab.home.clear();
    await lab.home.client.delete(RemoteClusters, { name: 'west' });
    await eventually(async () => expect(await prometheus.values(ofWest)).to.deep.equal([]));
    await consistently(async () =>
      expect(await scrape())
        .to.include('remote="east"')
        .and.not.include('"west"'),
    );
  });
});
