import { namespaceOf, type LabelSelector, type Pod } from '../../api/objects.ts';
import type { Resources } from '../../matching/requests.ts';
import { matchesSelector } from '../../matching/selectors.ts';
import type { PodSetInfo } from '../packing/pod-sets.ts';
import type { RemoteInfo } from '../remote-info.ts';
import { compareScores } from '../scores/choice.ts';

/** One reservation of a victim. */
export interface VictimReservation {
  key: string;
  nodeName: string | undefined;
  requests: Resources;
}

/** What is preempted as one: a pod, or a whole gang. */
export interface Victim {
  /** The pod's UID, or the gang's key. */
  key: string;
  /** The ID of the gang's placement. */
  decision?: string;
  isGang: boolean;
  /** The home pods. */
  pods: Pod[];
  reservations: VictimReservation[];
  /** The highest among its pods. */
  priority: number;
  createdMs: number;
}

/** A disruption budget, with how many more of its pods may go once those that have been chosen already have. */
export interface Allowance {
  selector: LabelSelector | undefined;
  disruptionsAllowed: number;
}

/** It must give the same objects each time. */
export type BudgetsIn = (namespace: string) => Allowance[];

/** Returns a function that counts how many of a victim's pods break a disruption budget, after those it has seen. */
export function disruptionCounter(budgetsIn: BudgetsIn): (victim: Victim) => number {
  const taken = new Map<Allowance, number>();
  const breaks = (pod: Pod) => {
    const covering = budgetsIn(namespaceOf(pod)).filter(({ selector }) =>
      matchesSelector(pod.metadata.labels, selector),
    );
    for (const budget of covering) taken.set(budget, (taken.get(budget) ?? 0) + 1);
    return covering.some((budget) => (taken.get(budget) ?? 0) > budget.disruptionsAllowed);
  };
  return ({ pods }) => pods.filter(breaks).length;
}

/** kube-scheduler's measure of harm, the weightiest part first: broken disruption budgets, priority, and then pods. */
export function costOf(victims: Victim[], budgetsIn: BudgetsIn): number[] {
  const count = disruptionCounter(budgetsIn);
  return [
    victims.reduce((total, victim) => total + count(victim), 0),
    victims.reduce((highest, { priority }) => Math.max(highest, priority), -Infinity),
    victims.reduce((total, { pods }) => total + pods.length, 0),
  ];
}

/** How much of what the preemptor wants each of the victim's pods would free. */
function worthOf({ reservations, pods }: Victim, wanted: Resources): number {
  let worth = 0;
  for (const [resource, amount] of wanted) {
    const held = reservations.reduce((total, { requests }) => total + (requests.get(resource) ?? 0n), 0n);
    worth += Math.min(1, Number(held) / Number(amount));
  }
  return worth / pods.length;
}

/** The order in which to take victims: the unprotected, the lowest priority, the most useful, and then the youngest. */
export function cheapestFirst(victims: Victim[], wanted: Resources, isProtected: (victim: Victim) => boolean) {
  const priced = victims.map((victim) => ({
    victim,
    price: [Number(isProtected(victim)), victim.priority, -worthOf(victim, wanted), -victim.createdMs],
  }));
  return priced.sort((first, second) => compareScores(first.price, second.price)).map(({ victim }) => victim);
}

/** What a preemptor finds on one remote. */
export interface PreemptionInput {
  remote: RemoteInfo;
  /** The keys of the reservations whose pods are stopping, and so will free their room without any new victim. */
  departing: string[];
  /** This home's pods and gangs of lower priority. */
  victims: Victim[];
  budgetsIn: BudgetsIn;
  /** The pods that are Pending on the remote and fit nowhere. Its scheduler would give them any freed room first. */
  rivals: PodSetInfo[];
}
