import { checkNode, prepareFit } from '../filters/node-filters.ts';
import type { NodeInfo } from '../inventory/inventory.ts';
import { needsNeighbours } from '../shape.ts';
import { isTimeToYield, type Sliced } from '../slices.ts';
import type { Packer } from './packer.ts';
import { dependsOnOtherPods, totalRequests, type PodSetInfo } from './pod-sets.ts';

/** The search gives up after looking at this many nodes. */
const MOST_NODE_CHECKS = 20_000;

/** Tries the packings one after another, within limits, and returns the nodes of the first that is whole. */
export function* search(packer: Packer, podSets: PodSetInfo[]): Sliced<NodeInfo[][] | undefined> {
  const { inventory } = packer;
  const resources = [...totalRequests(podSets).keys()];
  const areNodesDistinct = podSets.some(({ info }) => info.devices ?? dependsOnOtherPods(info));
  /** Nodes that are equal in this are equally good for the members that remain. */
  const signatureOf = (node: NodeInfo) =>
    [
      areNodesDistinct && node.name,
      node.template,
      ...resources.map((resource) => node.free.get(resource)),
      ...podSets.map(({ info }) => !checkNode(info, node)),
    ].join();
  const choices: string[] = [];
  const deadEnds = new Set<string>();
  let checksLeft = MOST_NODE_CHECKS;

  function* nodesFor({ info }: PodSetInfo): Iterable<NodeInfo> {
    const all = packer.candidates;
    checksLeft -= all.length;
    const check = prepareFit(info, inventory);
    const tried = new Set<string>();
    for (const node of all.filter((each) => !check(each))) {
      // A planned node that has no pod yet differs from the others of its pool by its labels.
      const signature = inventory.nodes.has(node.name) ? signatureOf(node) : JSON.stringify(node.labels);
      if (!tried.has(signature)) yield node;
      tried.add(signature);
    }
  }

  function* completes(): Sliced<boolean> {
    if (packer.placed === packer.size) return true;
    const state = choices.toSorted().join();
    if (checksLeft <= 0 || deadEnds.has(state)) return false;
    for (const [index, podSet] of podSets.entries()) {
      if (!packer.hasUnplaced(podSet)) continue;
      for (const node of nodesFor(podSet)) {
        packer.place(podSet, node);
        choices.push(`${index} ${node.name}`);
        if (yield* completes()) return true;
        choices.pop();
        packer.removeLast();
        if (checksLeft <= 0) return false;
      }
      // Only a member that must be near others can gain by letting another go first.
      if (!needsNeighbours(podSet.info.pod)) break;
    }
    deadEnds.add(state);
    if (isTimeToYield(deadEnds.size)) yield;
    return false;
  }

  const nodes = (yield* completes()) ? packer.nodes : undefined;
  yield* packer.removeAll();
  return nodes;
}
