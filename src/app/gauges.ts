import {
  accountNameOf,
  BUDGET_GATE,
  HOME,
  NEEDS_CONDITION,
  ROOM_GATE,
  START_STAGES,
  storedNameOf,
  TUNNEL_CONDITION,
} from '../api/names.ts';
import { conditionOf, hasGate, isFinished, namespaceOf, type Pod, type Quantities } from '../api/objects.ts';
import { toBaseUnits } from '../api/quantity.ts';
import { accountTokenOf } from '../cache/account-token.ts';
import { credentialExpiryMs } from '../cache/credential.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { silentHomesOn } from '../cache/other-homes.ts';
import type { Remotes } from '../cache/remotes.ts';
import { isTunnelUp, relayPlacesOn } from '../cache/tunnels.ts';
import { unownedKeysOn } from '../cache/unowned-data.ts';
import { causeOfWaiting, GANG_REASONS } from '../controllers/gangs/reasons.ts';
import { ownersAmong } from '../controllers/mirroring.ts';
import type { Clock } from '../kube/clock.ts';
import { Informer } from '../kube/informer.ts';
import type { Resources } from '../matching/requests.ts';
import { seeksRemote } from '../placement/eligibility.ts';
import { totalOverNodes } from '../placement/fair-sharing.ts';
import { limitsOf } from '../placement/filters/budget.ts';
import { withStorage } from '../placement/filters/storage.ts';
import { NEED_KINDS } from '../placement/needs/need.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { isRelayPart, isTunnelled } from '../translation/relay.ts';
import { MISSING_DEPENDENCY } from '../translation/status.ts';
import { expireSpendSeries } from './spend.ts';

const PHASES = ['Pending', 'Running', 'Succeeded', 'Failed', 'Unknown'];
const DISRUPTIONS = ['CopyLost', 'PendingTimeout', 'RemoteUnreachable', 'RemoteRemoved', 'GangWithdrawn'];

function perResource<Labels>(labels: Labels, amounts: Resources) {
  return [...amounts].map(([resource, amount]) => [{ ...labels, resource }, toBaseUnits(resource, amount)] as const);
}

function totalsOverNodes(remotes: Remotes, field: 'allocatable' | 'free') {
  const usable = [...remotes.values()].filter(({ connection }) => !connection.unavailable);
  return usable.flatMap(({ name, cache, cluster }) =>
    perResource({ remote: name }, totalOverNodes(cache.inventory, cluster, field)),
  );
}

function budgetsIn(home: HomeCache): { scope: string; name: string; limits: Resources }[] {
  const of = (scope: string, name: string, budget: Quantities = {}) => ({ scope, name, limits: limitsOf(budget) });
  return [
    ...[...home.clusters.values()].map(({ metadata, spec }) => of('remote', metadata.name, spec.budget)),
    ...[...home.policies.values()].map((policy) => of('namespace', namespaceOf(policy), policy.spec.budget)),
    ...[...home.teams.clusterPolicies.values()].map(({ metadata, spec }) =>
      of('shared', metadata.name, spec.sharedBudget),
    ),
  ];
}

function reportRemotes(home: HomeCache, remotes: Remotes, metrics: Metrics, clock: Clock): void {
  const all = () => [...remotes.values()];
  // A counter that appears only with its first event hides that event from rate().
  const startCounters = (remote: string) => {
    metrics.count('orphans_removed_total', { remote }, 0);
    metrics.count('bindings_total', { remote }, 0);
    metrics.count('gangs_withdrawn_total', { remote }, 0);
    metrics.count('preemptions_total', { remote }, 0);
    metrics.count('preempted_pods_total', { remote }, 0);
    for (const reason of ['UnmetNeed', 'GroupSplit']) metrics.count('misplaced_pods_total', { remote, reason }, 0);
    for (const result of ['home', 'failed']) metrics.count('returns_total', { remote, result }, 0);
    for (const operation of ['provision', 'expand', 'delete'])
      metrics.count('volume_operations_total', { remote, operation }, 0);
    metrics.zero('gang_wait_seconds', { remote });
    metrics.zero('pod_start_duration_seconds', { remote });
    for (const stage of START_STAGES) metrics.zero('pod_start_stage_seconds', { remote, stage });
    for (const reason of [MISSING_DEPENDENCY, 'RemoteRefused'])
      metrics.count('requeued_pods_total', { remote, reason }, 0);
    for (const reason of DISRUPTIONS) metrics.count('pods_disrupted_total', { remote, reason }, 0);
  };
  for (const name of remotes.keys()) startCounters(name);
  remotes.changes.on((remote, _, name) => remote && startCounters(name));
  metrics.keepRemotes((name) => remotes.get(name) !== undefined);

  metrics.gauge('remote_up', () =>
    all().map(({ name, connection }) => [{ remote: name }, connection.unavailable ? 0 : 1]),
  );
  metrics.gauge('mirrored_disruption_budgets', () =>
    all().map(({ name, cache }) => [
      { remote: name },
      [...cache.disruptionBudgets.values()].filter((each) => !isRelayPart(each)).length,
    ]),
  );
  metrics.gauge('mirrored_network_policies', () =>
    all().map(({ name, cache }) => [{ remote: name }, ownersAmong(cache.networkPolicies.values(), home.id).length]),
  );
  const tunnelled = () => all().filter(({ cluster }) => isTunnelled(cluster));
  metrics.gauge('tunnel_up', () =>
    tunnelled().map(({ name, cluster }) => [
      { remote: name },
      Number(conditionOf(cluster, TUNNEL_CONDITION)?.status !== 'False'),
    ]),
  );
  metrics.gauge('tunnel_namespaces', () =>
    tunnelled().flatMap((remote) => {
      const states = relayPlacesOn(remote)
        .filter(({ homeNamespace }) => homeNamespace !== home.namespace)
        .map((place) => (isTunnelUp(home, remote, place) ? 'up' : 'down'));
      return ['up', 'down'].map(
        (state) => [{ remote: remote.name, state }, states.filter((each) => each === state).length] as const,
      );
    }),
  );
  metrics.gauge('volumes', () => {
    const records = [...home.storage.provisioned.values()];
    return all().map(({ name }) => [{ remote: name }, records.filter(({ remote }) => remote === name).length]);
  });
  metrics.gauge('unowned_claims', () =>
    all().map((remote) => [{ remote: remote.name }, unownedKeysOn(remote, home).length]),
  );
  metrics.gauge('silent_homes', () =>
    all().map((remote) => [{ remote: remote.name }, silentHomesOn(remote, home.id).length]),
  );
  metrics.gauge('volume_bytes', () =>
    all().map(({ name: remote }) => [{ remote }, Number(home.storage.bytesUsed({ remote }))]),
  );
  metrics.gauge('remote_allocatable', () => totalsOverNodes(remotes, 'allocatable'));
  metrics.gauge('credential_expiry_timestamp_seconds', () =>
    all().flatMap(({ name, connection: { access } }) => {
      const untilMs = access && credentialExpiryMs(access);
      return untilMs ? [[{ remote: name }, untilMs / 1000] as const] : [];
    }),
  );
  metrics.gauge('credential_renewal_timestamp_seconds', () =>
    all().flatMap(({ name, connection: { access } }) => {
      const token = access && accountTokenOf(access, accountNameOf(home.id, name));
      return token ? [[{ remote: name }, token.renewalMs / 1000] as const] : [];
    }),
  );
  metrics.gauge('watch_age_seconds', () =>
    [{ name: '', cache: home }, ...all()].flatMap(({ name, cache }) =>
      cache.caches
        .filter((each) => each.synced && each instanceof Informer)
        // Two watches of one kind share a series, which then shows the one that has been silent for longer.
        .sort((first, second) => second.lastContactMs - first.lastContactMs)
        .map(
          ({ kind, lastContactMs }) =>
            [{ remote: name, kind: kind.kind }, (clock.nowMs() - lastContactMs) / 1000] as const,
        ),
    ),
  );
}

function reportPods(home: HomeCache, remotes: Remotes, metrics: Metrics): void {
  metrics.gauge('pods', function* () {
    for (const remote of remotes.keys()) {
      const phases = home.podsOn(remote).map((pod) => pod.status?.phase ?? 'Pending');
      for (const phase of PHASES) yield [{ remote, phase }, phases.filter((each) => each === phase).length];
    }
  });
  const lacksSomething = (pod: Pod) => !isFinished(pod) && conditionOf(pod, NEEDS_CONDITION)?.status === 'False';
  metrics.gauge('pods_with_unmet_needs', () =>
    [...remotes.keys()].map((remote) => [{ remote }, home.podsOn(remote).filter(lacksSomething).length]),
  );
  const unbound = () => [...home.podsByUid.values()].filter((pod) => !pod.spec.nodeName);
  const awaitsNode = (pod: Pod) => !pod.spec.schedulingGates?.length || hasGate(pod, ROOM_GATE);
  const mayLeave = (pod: Pod) => {
    try {
      return home.hasSayOn(pod) && seeksRemote(home.eligibilityOf(pod));
    } catch {
      // The scheduler reports what is wrong with the pod, which waits all the same.
      return true;
    }
  };
  metrics.gauge('unscheduled_pods', () => [[{}, unbound().filter(awaitsNode).filter(mayLeave).length]]);
  metrics.gauge('gated_pods', () => {
    const counts = new Map([...home.policies.values()].map((policy) => [namespaceOf(policy), 0]));
    for (const pod of unbound()) {
      if (hasGate(pod, BUDGET_GATE)) counts.set(namespaceOf(pod), (counts.get(namespaceOf(pod)) ?? 0) + 1);
    }
    return [...counts].map(([name, count]) => [{ home_namespace: name }, count]);
  });
}

/** Every replica reports these, from its own caches. */
export function reportCaches(home: HomeCache, remotes: Remotes, metrics: Metrics, clock: Clock): void {
  reportRemotes(home, remotes, metrics, clock);
  reportPods(home, remotes, metrics);
  expireSpendSeries(home, metrics, clock);
  for (const result of ['answered', 'failed', 'noLeader']) metrics.count('forwarded_requests_total', { result }, 0);
  metrics.count('gangs_withdrawn_total', { remote: storedNameOf(HOME) }, 0);
  metrics.zero('gang_wait_seconds', { remote: storedNameOf(HOME) });
  metrics.count('internal_errors_total', { part: 'scheduler', remote: '' }, 0);
  metrics.gauge('budget_limit', () =>
    budgetsIn(home).flatMap(({ scope, name, limits }) => perResource({ scope, name }, limits)),
  );
}

/** These depend on the reservations, so the leader reports them until its term ends. */
export function reportScheduling(
  { home, remotes, metrics }: { home: HomeCache; remotes: Remotes; metrics: Metrics },
  scheduler: Scheduler,
  signal: AbortSignal,
): void {
  const { reservations, queue, gangs, shares } = scheduler;
  const names = () => [...remotes.keys()];
  const onNodes = (remote: string) =>
    [...reservations.on(remote)].filter(
      ([, { copy, occupant, phase }]) => occupant && !copy?.spec.nodeName && phase !== 'relay',
    );
  function usedIn(scope: string, name: string): Resources {
    if (scope === 'remote') return withStorage(reservations.usedOn(name), home.storage.bytesUsed({ remote: name }));
    if (scope === 'shared') return withStorage(reservations.usedByMembersOf(name), home.teams.bytesUsedBy(name));
    return withStorage(reservations.usedBy(name), home.storage.bytesUsed({ homeNamespace: name }));
  }
  const teamShares = () =>
    names().flatMap((remote) =>
      shares.weightedOn(remote).map(({ team, weighted }) => [{ remote, team }, weighted] as const),
    );
  const budgetUse = () =>
    budgetsIn(home).flatMap(({ scope, name, limits }) => {
      const used = usedIn(scope, name);
      return perResource(
        { scope, name },
        new Map([...limits.keys()].map((resource) => [resource, used.get(resource) ?? 0n])),
      );
    });
  const waitingGangs = () => {
    const reasons = gangs.all().map((gang) => causeOfWaiting(gang, scheduler)?.reason);
    return GANG_REASONS.map((reason) => [{ reason }, reasons.filter((each) => each === reason).length] as const);
  };
  const keptHome = () => {
    const counts = new Map<string, number>([...NEED_KINDS, 'Group'].map((kind) => [kind, 0]));
    for (const [, { shape, refusals }] of queue.parked.entries()) {
      const kind =
        refusals.find(({ need }) => need)?.need ?? (refusals.some(({ reason }) => reason === 'group') && 'Group');
      if (kind) counts.set(kind, (counts.get(kind) ?? 0) + shape.pods.length);
    }
    return Array.from(counts, ([need, count]) => [{ need }, count] as const);
  };
  metrics.gauge('pods_kept_home', keptHome, signal);
  metrics.gauge('gangs_waiting', waitingGangs, signal);
  metrics.gauge('remote_free', () => totalsOverNodes(remotes, 'free'), signal);
  metrics.gauge(
    'remote_requests',
    () => names().flatMap((remote) => perResource({ remote }, reservations.usedOn(remote))),
    signal,
  );
  metrics.gauge('holds', () => names().map((remote) => [{ remote }, onNodes(remote).length]), signal);
  metrics.gauge('budget_used', budgetUse, signal);
  metrics.gauge('team_share', teamShares, signal);
  metrics.gauge('queued_pods', () => [[{}, queue.size()]], signal);
  metrics.gauge('queued_shapes', () => [[{}, queue.shapeCount()]], signal);
}
