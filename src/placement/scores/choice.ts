import { describeShortages } from '../devices/shortage.ts';
import { prepareFit } from '../filters/node-filters.ts';
import { summarize, type Refusal } from '../filters/refusal.ts';
import type { Inventory, NodeInfo } from '../inventory/inventory.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import type { Reason, Unschedulable } from '../reasons.ts';
import { nodePreference, prepareNeighbourPreference } from './preferences.ts';

export interface Choice {
  node: NodeInfo;
  preference: number;
  /** How many such pods the nodes that fit have resources for. */
  room: number;
}

/** How many such pods the node has resources and devices for, with the fraction. */
export function roomOn(pod: PodInfo, node: NodeInfo, { devices }: Inventory): number {
  let room = pod.devices ? devices.answerFor(pod.devices, node).room : Infinity;
  for (const [resource, wanted] of pod.requests)
    room = Math.min(room, Number(node.free.get(resource) ?? 0n) / Number(wanted));
  return room;
}

export const replicasOn = ({ revision }: PodInfo, node: NodeInfo): number =>
  (revision && node.replicas?.get(revision)) || 0;

/** Positive if the first list is the greater, comparing item by item. */
export function compareScores(first: number[], second: number[]): number {
  const index = first.findIndex((score, at) => score !== second[at]);
  return index < 0 ? 0 : (first[index] ?? 0) - (second[index] ?? 0);
}

/** The best of the nodes for the pod, or each node's refusal, or the one refusal that rules out all of them. */
export function chooseAmong(nodes: Iterable<NodeInfo>, pod: PodInfo, inventory: Inventory): Choice | Refusal[] {
  const check = prepareFit(pod, inventory);
  const neighbours = prepareNeighbourPreference(pod, inventory);
  const refusals: Refusal[] = [];
  let best: { node: NodeInfo; preference: number; scores: number[] } | undefined;
  let room = 0;
  for (const node of nodes) {
    const refusal = check(node);
    if (refusal && 'problem' in refusal) return [refusal];
    if (refusal) {
      refusals.push(refusal);
      continue;
    }
    const preference = nodePreference(pod, node) + (neighbours?.(node) ?? 0);
    const roomHere = roomOn(pod, node, inventory);
    room += Math.floor(roomHere);
    // Replicas of a service spread out. Otherwise the tightest fit wins, which keeps large gaps for large pods.
    const scores = [preference, -replicasOn(pod, node), -roomHere];
    if (!best || compareScores(scores, best.scores) > 0) best = { node, preference, scores };
  }
  return best ? { node: best.node, preference: best.preference, room } : refusals;
}

export function unschedulable(refusals: Refusal[]): Unschedulable {
  if (refusals.length === 0) return { reason: 'noNodes', message: 'there are no nodes' };
  const [first] = refusals;
  if (first && 'problem' in first) return { reason: first.rule, message: first.problem };
  const counts = new Map<Reason, number>();
  for (const { rule } of refusals) counts.set(rule, (counts.get(rule) ?? 0) + 1);
  const [reason] = [...counts].reduce((most, each) => (each[1] > most[1] ? each : most));
  return { reason, causes: [...new Set(refusals.map(causeOf))], message: describeAll(refusals) };
}

function causeOf(refusal: Refusal): Reason {
  if (refusal.rule === 'resources' && refusal.isTooSmall) return 'nodeSize';
  return refusal.rule === 'devices' && refusal.shortage.isForGood ? 'deviceKind' : refusal.rule;
}

function describeAll(refusals: Refusal[]): string {
  const shortages = refusals.flatMap((each) => (each.rule === 'devices' ? each.shortage : []));
  if (shortages.length === refusals.length) return `it has ${describeShortages(shortages)}`;
  const devices =
    shortages.length > 0 ? `. Where only devices are lacking, it has ${describeShortages(shortages)}` : '';
  return `0/${refusals.length} nodes fit: ${summarize(refusals)}${devices}`;
}
