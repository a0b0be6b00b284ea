import { isFinished, keyOf, namespaceOf, uidOf, type Pod } from '../api/objects.ts';
import type { Remote } from '../cache/remote.ts';
import { decide, type Clusters, type Decision } from '../placement/decide.ts';
import { devicesOf, type GivenDevices } from '../placement/devices/given.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import type { Inventory } from '../placement/inventory/inventory.ts';
import type { Preemption } from '../placement/preemption/plan.ts';
import type { RemoteInfo } from '../placement/remote-info.ts';
import { homeKeyOf } from '../placement/reservation.ts';
import { finish } from '../placement/slices.ts';
import type { Transaction } from '../placement/transaction.ts';
import type { NodeAssignment, RemoteRefusal, Workload } from '../placement/workload.ts';
import { gangKeyOf } from '../translation/gang.ts';
import { decideFor } from './filter.ts';
import { rankOf } from './order.ts';
import type { SchedulingState } from './state.ts';

/** The scheduler's own pipeline, on the clusters as they would be without some pods. It reserves nothing. */
export interface Supposition {
  remotes: RemoteInfo[];
  decidePod: (pod: Pod, eligibility: Eligibility, clusters: Clusters) => Decision;
  /** The workload takes the place in the queue that this pod would have. */
  decide(workload: Workload, first: Pod, clusters: Clusters): Decision;
  devicesOf: (assignments: NodeAssignment[], inventory: Inventory) => GivenDevices[] | undefined;
  planPreemption(workload: Workload, first: Pod, refusals: RemoteRefusal[]): Preemption | undefined;
}

export function suppositionWithout(absent: Pod[], transaction: Transaction, state: SchedulingState): Supposition {
  const { home, remotes, nominations } = state;
  const withCopies = new Set<Remote>();
  for (const pod of absent) {
    const occupant = home.podRecords.get(keyOf(pod.metadata))?.occupant;
    if (occupant) transaction.vacate(home.inventory, occupant);
    transaction.evict(uidOf(pod));
    transaction.release(uidOf(pod));
    transaction.release(homeKeyOf(uidOf(pod)));
    for (const remote of remotes.values())
      if (remote.cache.copies.of(uidOf(pod)).some((copy) => !isFinished(copy.pod))) withCopies.add(remote);
  }
  const inQueue = (workload: Workload, first: Pod) => ({
    ...workload,
    ...state.keptFrom({ rank: rankOf(first, false), namespace: namespaceOf(first) }),
  });
  // The victims of these pods' own nominations are not spoken for.
  const ownKeys = absent.flatMap((pod) => [uidOf(pod), gangKeyOf(pod) ?? '']);

  transaction.suppose(() => {
    const lists = [...new Set(ownKeys)]
      .flatMap((key) => nominations.source.get(key) ?? [])
      .map(({ victims }) => [victims, victims.splice(0)] as const);
    state.preemptor.forgetSurveys();
    return () => {
      for (const [victims, taken] of lists) victims.push(...taken);
      state.preemptor.forgetSurveys();
    };
  });
  return {
    // A copy that exists has passed the quotas, whose `used` would now count it a second time.
    remotes: Array.from(remotes.values(), (remote) =>
      withCopies.has(remote) ? { ...state.infoOf(remote), quotas: () => [] } : state.infoOf(remote),
    ),
    decidePod: (pod, eligibility, clusters) => decideFor(pod, eligibility, clusters, transaction, state),
    decide: (workload, first, clusters) => finish(decide(inQueue(workload, first), clusters, transaction)),
    devicesOf: (assignments, inventory) => devicesOf(assignments, inventory, transaction),
    planPreemption(workload, first, refusals) {
      const verdict = finish(
        state.preemptor.plan({ key: '', workload: inQueue(workload, first), ownRoom: [] }, refusals, transaction),
      );
      return 'plan' in verdict ? verdict.plan : undefined;
    },
  };
}
