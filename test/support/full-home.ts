// The unit harness for pods that may run at home, with home's own scheduler played by the test.
import { timestamp } from '../../src/api/objects.ts';
import { aPod } from './builders.ts';
import { aFleet } from './gangs.ts';

/** Home's one node is filled by the 1-CPU pods `old-0` and so on. By default, east has one node with 8 CPUs. */
export function aFullHome({ homeCpus = 2, policy = {}, remotes = { east: [{ cpu: '8' }] }, install } = {}) {
  const clusters = { home: [{ cpu: String(homeCpus) }], ...remotes };
  const fleet = aFleet(clusters, { podOffloadingStrategy: 'LocalAndRemote', ...policy }, install);
  const atHome = (name, options = {}, metadata = {}) =>
    aPod({ name, namespace: 'team', cpu: '1', nodeName: 'home-0', ...options, metadata: { uid: name, ...metadata } });
  const helpers = {
    runAtHome: (name, options) => fleet.put(fleet.home.podRecords, atHome(name, options)),
    terminate(name, graceMs = 30_000) {
      const deletionTimestamp = timestamp(fleet.clock.nowMs() + graceMs);
      fleet.put(fleet.home.podRecords, atHome(name, {}, { deletionTimestamp }));
    },
    removeFromHome: (name) => fleet.remove(fleet.home.podRecords, atHome(name)),
    /** Creates a pod that home's scheduler then finds unschedulable. */
    overflow(name, options = {}) {
      fleet.create(name, { cpu: '1', ...options });
      fleet.markUnschedulable(name);
    },
    /** Lets the leader act, and tells whether the pod is then gated, left with home's scheduler, or on a remote. */
    async standingOf(name) {
      while (await fleet.reconcile());
      // Of a pod that is bound at home, the cache keeps only the room that it takes.
      if (!fleet.pod(name) && fleet.home.podRecords.get(`team/${name}`)?.occupant) return 'home';
      const { nodeName, schedulingGates } = fleet.pod(name).spec;
      return fleet.home.remoteOf(nodeName) ?? (schedulingGates ? 'gated' : 'home');
    },
  };
  for (let index = 0; index < homeCpus; index++) helpers.runAtHome(`old-${index}`);
  return Object.assign(fleet, helpers);
}

export async function standingsOf(fleet, ...names) {
  const standings = [];
  for (const name of names) standings.push(await fleet.standingOf(name));
  return standings;
}
