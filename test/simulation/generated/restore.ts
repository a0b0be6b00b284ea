// The fault that takes home back to a snapshot. Spillway runs no pod twice after that only within the limits that
// docs/reliability.md gives, so the fault keeps to them, and every invariant still applies.
import { Claims, Namespaces, PersistentVolumes, Secrets } from '../../../src/kube/kinds.ts';
import { isProvisional } from '../../../src/translation/volumes.ts';
import { homeUidOf, isDeleted } from '../pods.ts';

const SCHEDULER_LEASE_MS = 15_000;
const RECOVERY_MS = 30_000;

/** Spillway keeps a remote claim that home has no volume for, so the remote's admin has to delete it. */
function deleteForgottenClaims({ home, remotes }) {
  const hasVolume = (claim) => home.server.get(PersistentVolumes, { name: `pvc-${homeUidOf(claim)}` });
  const isForgotten = (claim) => homeUidOf(claim) && !isProvisional(claim) && !hasVolume(claim);
  for (const remote of remotes) for (const claim of remote.list(Claims).filter(isForgotten)) remote.delete(claim);
}

/** Some pods wait for a Secret that comes only once. */
function applyAgain(home, secrets) {
  for (const { kind, type, data, metadata } of secrets) {
    const secret = { kind, type, data, metadata: { namespace: metadata.namespace, name: metadata.name } };
    const namespace = home.server.get(Namespaces, { name: metadata.namespace });
    if (namespace && !isDeleted(namespace) && !home.get(secret)) home.create(secret);
  }
}

export function restoreHome(scenario) {
  const { world, random } = scenario;
  const { home, replicas, clock } = world;
  const witnesses = [...replicas.processes];
  /** The replicas have all run since the snapshot was taken, and can see every cluster. */
  const isWithinLimits = () =>
    !!replicas.leader &&
    replicas.processes.length === witnesses.length &&
    witnesses.every((each) => each.state === 'running' && each.replica && !each.stopping.signal.aborted) &&
    world.clusters.every(({ link }) => !link.outage);
  if (!isWithinLimits()) return;
  const [snapshot, namespaces] = [home.server.snapshot(), scenario.namespaces.length];

  scenario.undoWithin(15_000, () => {
    // Nothing would delete a namespace a second time.
    if (!isWithinLimits() || scenario.namespaces.length !== namespaces) return;
    const [downFor, { faults }] = [random.pick([2000, 12_000]), scenario];
    world.note('restore of home');
    world.writes.cancelCrash();
    scenario.faults = [];
    let secrets;
    clock.after(downFor - 1, () => (secrets = home.list(Secrets)));
    home.restore(snapshot, { downFor, isBumped: random.chance(0.3) });
    for (const scheduler of home.schedulers) scheduler.pauseFor(downFor + SCHEDULER_LEASE_MS);
    clock.after(downFor + 1, () => applyAgain(home, secrets));
    clock.after(downFor + RECOVERY_MS, () => {
      deleteForgottenClaims(world);
      scenario.faults = faults;
    });
  });
}
