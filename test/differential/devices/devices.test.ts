import { expect } from 'chai';
import type { RemoteCache } from '../../../src/cache/remote-cache.ts';
import { needsOf } from '../../../src/placement/devices/claims.ts';
import { DemandError } from '../../../src/placement/devices/demand.ts';
import { prepareFit } from '../../../src/placement/filters/node-filters.ts';
import { podInfoOf } from '../../../src/placement/inventory/pod-info.ts';
import { chooseRealNode } from '../../../src/placement/scores/scan.ts';
import { claimKeysOf } from '../../../src/translation/device-claims.ts';
import { Clusters } from '../../support/clusters.ts';
import { privateLab, type Lab } from '../../support/lab.ts';
import { DeviceCase } from './device-case.ts';
import { DeviceOracle, type Verdict } from './device-oracle.ts';
import { FEATURES, SHARES } from './features.ts';

/** Each round has its own seeds, so more rounds are more cases. */
const ROUNDS = Number(process.env.DEVICE_ROUNDS ?? 10);
const SLOTS = SHARES.map((_, index) => `slot${index}`);

/** Spillway's verdict, and each node that it would let the pod have. */
function judge({ pod, nodeNames }: DeviceCase, { devices, inventory }: RemoteCache): Verdict & { fitting?: string[] } {
  const claims = claimKeysOf(pod).map((key) => ({ name: key, key, isShared: true, spec: devices.claim(key)!.spec }));
  const needs = needsOf(claims, inventory);
  if (needs instanceof DemandError) return { outcome: 'refused', message: needs.message };
  const info = podInfoOf(pod, undefined, needs);
  const choice = chooseRealNode(info, inventory);
  if (Array.isArray(choice)) {
    const failure = choice.find((refusal) => 'problem' in refusal);
    return failure ? { outcome: 'error', message: failure.problem } : { outcome: 'refused' };
  }
  const check = prepareFit(info, inventory);
  return { outcome: 'scheduled', fitting: nodeNames.filter((name) => !check(inventory.nodes.get(name)!)) };
}

describe(`claims for devices against kube-scheduler, in ${ROUNDS * SHARES.length} cases`, function () {
  this.timeout(120_000);
  const outcomes = new Map(Object.keys(FEATURES).map((feature) => [feature, [] as Verdict['outcome'][]]));
  let lab: Lab;
  let view: RemoteCache;
  let oracle: DeviceOracle;

  before(async () => {
    lab = await privateLab({ remotes: [], spillway: false });
    const clusters = new Clusters();
    clusters.setRemote('east', []);
    view = clusters.cache('east');
    oracle = new DeviceOracle(lab.home, view);
    await oracle.start(SLOTS);
  });
  after(async () => {
    await oracle.stop();
    await lab.stop();
  });

  for (let round = 0; round < ROUNDS; round++) {
    it(`agrees in round ${round}`, async () => {
      const cases = SHARES.map((feature, index) => {
        const given = new DeviceCase(`r${round}c${index}`, SLOTS[index]!);
        const share = SHARES.filter((each) => each === feature).length;
        FEATURES[feature]!(given, round * share + index - SHARES.indexOf(feature));
        return given;
      });
      await oracle.stage(cases);
      // Spillway answers first, since the scheduler allocates the claims that it is asked about.
      const ours = cases.map((each) => judge(each, view));
      const theirs = await oracle.ask(cases);
      await oracle.clear(cases);

      const disagreements = cases.flatMap(({ classes, slices, claims, pinnedTo }, index) => {
        const [feature, spillway, scheduler] = [SHARES[index]!, ours[index]!, theirs[index]!];
        outcomes.get(feature)!.push(scheduler.outcome);
        const { outcome, nodeName } = scheduler;
        if (spillway.outcome === outcome && (!nodeName || spillway.fitting!.includes(nodeName))) return [];
        return [{ feature, scheduler, spillway, pinnedTo, claims, classes, slices }];
      });
      const shown = disagreements.slice(0, 5).map((each) => JSON.stringify(each));
      expect(disagreements.length, shown.join('\n\n')).to.equal(0);
    });
  }

  it('has each feature scheduled and refused, and selectors that fail', () => {
    const isThin = (seen: string[]) => !seen.includes('scheduled') || seen.every((each) => each === 'scheduled');
    expect([...outcomes].flatMap(([feature, seen]) => (isThin(seen) ? [feature] : []))).to.deep.equal([]);
    for (const feature of ['selector errors', 'errors in the search'])
      expect(outcomes.get(feature)).to.include('error');
  });
});
