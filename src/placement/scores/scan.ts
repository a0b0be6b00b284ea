import { Memo } from '../../api/memo.ts';
import { chooseAmong, replicasOn, type Choice } from './choice.ts';
import type { Columns, Screen } from '../inventory/columns.ts';
import { checkDevices, checkNeighbours, checkNode, prepareNeighbourRules } from '../filters/node-filters.ts';
import type { Inventory, NodeInfo } from '../inventory/inventory.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import { nodePreference, prepareNeighbourPreference } from './preferences.ts';
import { describeRefusal, type Refusal } from '../filters/refusal.ts';
import { checkHostPorts } from '../filters/host-ports.ts';
import { checkResources } from '../filters/resources.ts';
import type { DomainRule } from '../inventory/topology.ts';

/** Up to here, dividing what is free by a request tells exactly whether it fits. */
const EXACT_UP_TO = 2n ** 50n;
const MOST_REFUSALS = 64;
const NONE = new Float64Array();

function screenFor(pod: PodInfo, columns: Columns): Screen {
  const screen = columns.screens.get(pod.nodeConstraints, () => ({
    version: 0,
    refusals: [],
    distinct: new Memo(MOST_REFUSALS),
    preferences: NONE,
  }));
  if (screen.version === columns.version) return screen;
  if (screen.preferences.length < columns.nodes.length) {
    const grown = new Float64Array(columns.nodes.length);
    grown.set(screen.preferences);
    screen.preferences = grown;
  }
  for (let slot = 0; slot < columns.nodes.length; slot++) {
    if ((columns.changedAt[slot] ?? 0) <= screen.version) continue;
    const node = columns.nodes[slot];
    const refusal = node && checkNode(pod, node);
    screen.refusals[slot] = refusal && screen.distinct.get(describeRefusal(refusal), () => refusal);
    screen.preferences[slot] = node && !refusal ? nodePreference(pod, node) : NaN;
  }
  screen.version = columns.version;
  return screen;
}

let scratch = new Float64Array();

function lowerToShare(rooms: Float64Array, free: Float64Array, wanted: number, slots: number): void {
  for (let slot = 0; slot < slots; slot++) {
    const room = (free[slot] as number) / wanted;
    if (room < (rooms[slot] as number)) rooms[slot] = room;
  }
}

/** For each slot, how many such pods it has resources for, with the fraction. Valid until the next call. */
function roomBySlot({ requests }: PodInfo, columns: Columns): Float64Array {
  const slots = columns.nodes.length;
  if (scratch.length < slots) scratch = new Float64Array(slots * 2);
  const rooms = scratch.fill(Infinity, 0, slots);
  for (const [resource, amount] of requests) {
    const free = columns.freeOf(resource) ?? NONE;
    const known = Math.min(slots, free.length);
    lowerToShare(rooms, free, Number(amount), known);
    rooms.fill(0, known, slots);
  }
  return rooms;
}

/** Takes the room from each slot whose domain a rule refuses. */
function closeDomains(rooms: Float64Array, rules: DomainRule[], columns: Columns): void {
  for (const { key, check } of rules) {
    const domains = columns.valuesOf(key);
    for (let slot = 0; slot < domains.length; slot++) if (check(domains[slot])) rooms[slot] = 0;
  }
}

/** The preferences with what the pods on and near each node add. A slot whose host port is taken gets NaN. */
function withNeighbours(
  preferences: Float64Array,
  pod: PodInfo,
  inventory: Inventory,
  rooms: Float64Array,
): Float64Array {
  const neighbourPreference = prepareNeighbourPreference(pod, inventory);
  if (pod.hostPorts.length === 0 && !neighbourPreference) return preferences;
  return preferences.map((preference, slot) => {
    const node = inventory.columns.nodes[slot];
    if (!node || Number.isNaN(preference) || (rooms[slot] ?? 0) < 1 || checkHostPorts(pod, node)) return NaN;
    return preference + (neighbourPreference?.(node) ?? 0);
  });
}

/** This loop is much of the extender's time. It reads typed arrays only, so that V8 keeps its numbers unboxed. */
function bestOf(pod: PodInfo, nodes: Columns['nodes'], rooms: Float64Array, preferences: Float64Array) {
  let bestSlot = -1;
  let bestPreference = -Infinity;
  let bestReplicas = Infinity;
  let bestRoom = Infinity;
  let total = 0;
  for (let slot = 0; slot < nodes.length; slot++) {
    const room = rooms[slot] as number;
    const preference = preferences[slot] as number;
    if (room < 1 || Number.isNaN(preference)) continue;
    total += Math.floor(room);
    if (preference < bestPreference || (preference === bestPreference && bestReplicas === 0 && room >= bestRoom))
      continue;
    const replicas = replicasOn(pod, nodes[slot] as NodeInfo);
    if (preference === bestPreference && (replicas > bestReplicas || (replicas === bestReplicas && room >= bestRoom)))
      continue;
    bestSlot = slot;
    bestPreference = preference;
    bestReplicas = replicas;
    bestRoom = room;
  }
  return bestSlot < 0 ? undefined : { node: nodes[bestSlot] as NodeInfo, preference: bestPreference, room: total };
}

/** The same answer as `chooseAmong` gives for the real nodes, in a small part of its time. */
export function chooseRealNode(pod: PodInfo, inventory: Inventory): Choice | Refusal[] {
  const { columns } = inventory;
  const { nodes } = columns;
  for (const amount of pod.requests.values()) {
    if (amount > EXACT_UP_TO || amount <= 0n)
      return chooseAmong(
        nodes.filter((node) => node !== undefined),
        pod,
        inventory,
      );
  }
  const { preferences, refusals } = screenFor(pod, columns);
  const rooms = roomBySlot(pod, columns);
  const rules = prepareNeighbourRules(pod, inventory);
  closeDomains(rooms, rules, columns);
  const open = withNeighbours(preferences, pod, inventory, rooms);
  const problem = pod.devices && inventory.devices.limitRooms(pod.devices, rooms, open);
  if (problem) return [problem];
  const choice = bestOf(pod, nodes, rooms, open);
  if (choice) return choice;

  const refused: Refusal[] = [];
  for (let slot = 0; slot < nodes.length; slot++) {
    const node = nodes[slot];
    const refusal =
      node &&
      (refusals[slot] ??
        checkHostPorts(pod, node) ??
        checkResources(pod, node) ??
        checkNeighbours(rules, node) ??
        checkDevices(pod, node, inventory));
    if (refusal) refused.push(refusal);
  }
  return refused;
}
