// What must be gone once the offloaded namespaces have been deleted.
import { HOME_LABEL, RELAY_LABEL } from '../../../src/api/names.ts';
import * as kinds from '../../../src/kube/kinds.ts';
import { BEAT_EVERY_MS, heartbeatOf } from '../../../src/translation/heartbeats.ts';
import { homeIdOf } from '../lost-home.ts';
import { awaitNoComplaint } from './patience.ts';

const QUIET_MS = 15_000;
/** Two minutes, and the time between two inspections. */
const SERIES_PATIENCE_MS = 135_000;
/** Timers come and go with probes and renewals, so their number varies a little. */
const SPARE_TIMERS = 10;
const GAUGES_OF_PROMISES = ['holds', 'remote_requests', 'budget_used', 'queued_pods', 'queued_shapes', 'gangs_waiting'];

const ON_REMOTES = [
  ['copy-left', kinds.Pods],
  ['secret-left', kinds.Secrets],
  ['config-map-left', kinds.ConfigMaps],
  ['claim-left', kinds.Claims],
  ['resource-claim-left', kinds.ResourceClaims],
  ['mirror-left', kinds.DisruptionBudgets],
  ['mirror-left', kinds.NetworkPolicies],
  ['mirror-left', kinds.Services],
  ['remote-namespace-left', kinds.Namespaces],
];

function objectsLeft(world) {
  const left =
    (name, where) =>
    ({ metadata }) => ({ name, subject: metadata.name, message: `is still ${where}` });
  return [
    ...world.home
      .list(kinds.Namespaces)
      .filter(({ metadata }) => world.offloaded.has(metadata.name))
      .map(left('namespace-stalls', 'at home')),
    ...[kinds.Services, kinds.EndpointSlices]
      .flatMap((kind) => world.home.list(kind))
      .map(left('endpoint-left', 'at home')),
    ...world.home.list(kinds.PersistentVolumes).map(left('volume-left', 'at home')),
    ...world.remotes.flatMap((remote) =>
      ON_REMOTES.flatMap(([name, kind]) =>
        remote
          .list(kind)
          .filter(({ metadata }) => metadata.labels?.[HOME_LABEL] ?? metadata.labels?.[RELAY_LABEL])
          .map(left(name, `on ${remote.name}`)),
      ),
    ),
  ];
}

/** A home that stopped its heartbeat could be taken over. */
function heartbeatsAmiss(world) {
  return world.remotes.flatMap((remote) => {
    const cluster = world.remoteCluster(remote.name);
    if (!cluster) return [];
    const lease = remote.server.get(kinds.Leases, heartbeatOf(homeIdOf(world), cluster));
    const isRecent = world.clock.nowMs - Date.parse(lease?.spec?.renewTime) < 2 * BEAT_EVERY_MS;
    const complaint = (name, message) => ({ name, subject: remote.name, message });
    return [
      ...(isRecent ? [] : [complaint('heartbeat-stopped', 'has no recent heartbeat of this home')]),
      ...(cluster.status?.unownedClaims ?? []).map((key) => complaint('unowned-claim-left', `still lists ${key}`)),
    ];
  });
}

async function memoryLeft(world, process) {
  const complaints = [];
  const complain = (name, subject, message, patienceMs) => complaints.push({ name, subject, message, patienceMs });
  const isGone = (name) => world.offloaded.has(name) && !world.home.server.get(kinds.Namespaces, { name });
  for (const { name, labels, value } of await world.metrics(process)) {
    const series = `${JSON.stringify(labels)} is ${value} in ${process.name}`;
    if (name === 'internal_errors_total' && value > 0) complain('internal-error', name, series, 0);
    if (GAUGES_OF_PROMISES.includes(name) && value !== 0) complain('reservation-left', name, series);
    const namespace = Object.values<string>(labels).find(isGone);
    if (namespace) complain('series-left', `${name} of ${namespace}`, series, SERIES_PATIENCE_MS);
  }
  if (process.liveTimers > world.idleTimers + SPARE_TIMERS)
    complain(
      'timers-left',
      process.name,
      `has ${process.liveTimers} timers, and an idle leader had ${world.idleTimers}`,
    );
  return complaints;
}

async function inspect(world) {
  const complaints = [...objectsLeft(world), ...heartbeatsAmiss(world)];
  for (const process of world.replicas.processes) complaints.push(...(await memoryLeft(world, process)));
  const { atMs = 0, method, plural, name = '' } = world.writes.last ?? {};
  if (world.clock.nowMs - atMs < QUIET_MS)
    complaints.push({ name: 'writes-go-on', subject: 'Spillway', message: `still sends ${method} ${plural}/${name}` });
  return complaints;
}

export function awaitNothingLeft(world) {
  for (const name of world.offloaded) world.home.deleteNamespace(name);
  return awaitNoComplaint(world, () => inspect(world));
}
