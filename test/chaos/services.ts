import { expect } from 'chai';
import { remoteNameOf } from '../../src/api/names.ts';
import { ignoring } from '../../src/kube/errors.ts';
import { Claims, Nodes, PersistentVolumes, Pods, ReplicaSets } from '../../src/kube/kinds.ts';
import { messageOf } from '../../src/telemetry/logger.ts';
import { aDeployment } from '../support/builders.ts';
import { createClaim, remoteClaims } from '../support/claims.ts';
import { Dice } from '../support/dice.ts';
import { Deployments } from '../support/kinds.ts';
import { aTenant, create, type Tenant } from '../support/offloading.ts';
import { mounting } from '../support/volumes.ts';
import { eventually } from '../support/waiting.ts';
import { killLeaderAt, type Writes } from './kill.ts';
import { PATIENCE, type Stage } from './stage.ts';
import { startedTwice } from './verdict.ts';
import { Witness, type Life } from './witness.ts';

const DEPLOYMENTS = ['api', 'web'];
const REPLICAS = 2;
const CLAIMS = ['data0', 'data1', 'data2'];
const HOME_NODE = 'home-1';

const isServing = ({ phase, isDeleted, isGone }: Life) => phase === 'Running' && !isDeleted && !isGone;
const podsOf = (witness: Witness, prefix: string) => witness.homePods.filter(({ name }) => name.startsWith(prefix));

const expectServing = (witness: Witness, prefix: string, count: number) =>
  eventually(
    () => expect(podsOf(witness, prefix).filter(isServing).length, `running ${prefix}`).to.equal(count),
    PATIENCE,
  );

/** The webhook is down while its replica is, so a pod may take several tries. */
const mountEach = (tenant: Tenant, prefix: string) =>
  Promise.all(
    CLAIMS.map((claim) =>
      eventually(() => tenant.createPod(`${prefix}-${claim}`, mounting(claim)).catch(ignoring(409)), PATIENCE),
    ),
  );

/** A leader that dies during a return leaves its record behind, and the next one then lets that workload rest. */
const expectReturnsToSettle = (tenant: Tenant, witness: Witness) =>
  eventually(async () => {
    const resting = (await tenant.policy()).status?.returns ?? [];
    for (const name of DEPLOYMENTS) {
      const serving = podsOf(witness, name).filter(isServing);
      const isAtHome = serving.every(({ nodeName }) => nodeName === HOME_NODE);
      expect(serving.length, `running pods of ${name}`).to.equal(REPLICAS);
      expect(isAtHome || resting.some(({ replicaSet }) => replicaSet.startsWith(name)), `${name} is back`).to.equal(
        true,
      );
    }
  }, PATIENCE);

function brokenVolumePromises({ homePods, remoteClaimChanges }: Witness, holders: string[]): string[] {
  const clustersOf = (claim: string) =>
    new Set(homePods.filter(({ name }) => name.endsWith(claim)).map(({ nodeName }) => remoteNameOf(nodeName)));
  const listed = (clusters: (string | undefined)[]) => clusters.map(String).toSorted().join();
  const users = listed(CLAIMS.flatMap((claim) => [...clustersOf(claim)]));
  const problems = users === listed(holders) ? [] : [`pods ran on ${users}, with claims on ${listed(holders)}`];
  if (remoteClaimChanges.created !== CLAIMS.length)
    problems.push(`${remoteClaimChanges.created} remote claims were created for ${CLAIMS.length}`);
  if (remoteClaimChanges.deleted > 0) problems.push('a remote claim was deleted while its home claim stood');
  return problems;
}

async function removeAll({ lab }: Tenant, witness: Witness): Promise<void> {
  for (const kind of [Deployments, ReplicaSets, Pods]) await lab.home.removeAll(kind);
  await lab.home.client.delete(Nodes, { name: HOME_NODE });
  for (const claim of await lab.home.client.list(Claims)) await lab.home.client.delete(Claims, claim.metadata);
  await witness.whenNoPodIsLeft();
  await eventually(async () => {
    expect(witness.remoteClaimChanges.deleted, 'remote claims deleted').to.equal(CLAIMS.length);
    expect((await lab.home.client.list(PersistentVolumes)).length, 'volumes left at home').to.equal(0);
  }, PATIENCE);
}

/** Kills the leader while pods return home and volumes are provisioned. The seed fixes at which write. */
export async function runServiceTrial(stage: Stage, seed: number) {
  const atWrite = 1 + new Dice(`services/${seed}`).below(24);
  const witness = new Witness();
  const watching = new AbortController();
  const problems = new Set<string>();
  const evicted = () => DEPLOYMENTS.flatMap((name) => podsOf(witness, name)).filter((pod) => pod.wasInterrupted);
  let returned = 0;
  let isClean = false;
  try {
    const { lab } = stage;
    await witness.watch(lab, watching.signal);
    const tenant = await aTenant(lab, { returnAfter: '1s' }, `services-${seed}`);
    for (const name of DEPLOYMENTS) await create(lab.home, aDeployment(tenant.ref(name), { replicas: REPLICAS }));
    for (const name of DEPLOYMENTS) await expectServing(witness, name, REPLICAS);
    for (const name of CLAIMS) await createClaim(tenant, name);

    const returning = new AbortController();
    witness.writes.on(() => {
      for (const name of DEPLOYMENTS)
        if (podsOf(witness, name).filter(isServing).length < REPLICAS - 1)
          problems.add(`${name} lost two pods at once`);
    }, returning.signal);
    const writes: Writes = (count, signal) => {
      witness.writes.on(({ cluster }) => cluster === 'home' && count(), signal);
      witness.claimWrites.on(count, signal);
    };
    await killLeaderAt(stage, atWrite, writes, async () => {
      await lab.home.addNode(HOME_NODE);
      // The volumes are asked for once a return has begun, so that the same kill meets both.
      await eventually(() => evicted().length > 0, PATIENCE);
      await mountEach(tenant, 'first');
    });
    await expectServing(witness, 'first', CLAIMS.length);
    await expectReturnsToSettle(tenant, witness);
    for (const claim of CLAIMS) await lab.home.client.delete(Pods, tenant.ref(`first-${claim}`));
    await mountEach(tenant, 'second');
    await expectServing(witness, 'second', CLAIMS.length);
    returning.abort();

    returned = evicted().length;
    for (const { name, nodeName } of evicted()) if (nodeName === HOME_NODE) problems.add(`${name} was evicted at home`);
    const holders = (await remoteClaims(tenant)).map(({ cluster }) => cluster);
    for (const problem of brokenVolumePromises(witness, holders)) problems.add(problem);
    await removeAll(tenant, witness);
    isClean = true;
  } catch (error) {
    problems.add(messageOf(error));
  } finally {
    watching.abort();
  }
  return {
    problems: [...problems, ...startedTwice(witness.homePods, witness.copies), ...witness.gaps],
    isClean,
    summary: `${returned} returned, leader killed at write ${atWrite}`,
  };
}
