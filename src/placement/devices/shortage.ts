// Says in the user's terms which devices the nodes lack.
import { perObject } from '../../api/memo.ts';
import { excerpt } from '../../api/text.ts';
import type { Alternative, ClaimDemand } from './demand.ts';
import { filterBy, type CostOwner } from './device-filters.ts';
import type { Device, DevicePools } from './pools.ts';
import { conditionsOf } from './selectors/selector.ts';

const MOST_ALTERNATIVES_SHOWN = 3;
const MOST_CONDITIONS = 8;
const LONGEST_SELECTOR_SHOWN = 120;

/** Why one node cannot serve a pod's claims. */
export interface DeviceShortage {
  claims: ClaimDemand[];
  /** The first request that the node cannot satisfy even alone. Without one, it cannot satisfy them together. */
  unmet: Alternative[] | undefined;
  /** It could not satisfy that request even if all its devices were free. */
  isForGood: boolean;
  devices: Device[];
  /** It is asked when the message is made, which must be before anything changes. */
  inventory: { isFree: (device: Device) => boolean; pools: DevicePools };
}

const freeOn = ({ devices, inventory }: DeviceShortage): Device[] =>
  devices.filter((device) => !device.unsupported && inventory.isFree(device));

const costOwnerOfMessages = perObject((_: CostOwner): CostOwner => ({}));

const usableOn = ({ devices }: DeviceShortage): Device[] => devices.filter(({ unsupported }) => !unsupported);

const conditionsIn = perObject(({ name, expressions, costOwner }: Alternative) => {
  // A message must not spend what the pod has for its verdicts.
  const ownCosts = costOwnerOfMessages(costOwner);
  const conditions = expressions.flatMap(conditionsOf).slice(0, MOST_CONDITIONS);
  return conditions.map(({ selector, ...words }) => ({ ...words, passes: filterBy([selector], name, ownCosts) }));
});

/** The first condition of the request's selectors that leaves none of the devices, such as "neither has 40Gi of memory". */
function whyNoneMatches(alternative: Alternative, devices: Device[]): string {
  let left = devices;
  for (const { passes, text, phrase } of conditionsIn(alternative)) {
    const passing = left.filter(({ properties }) => passes(properties) !== false);
    if (passing.length > 0) {
      left = passing;
      continue;
    }
    const selected = `the selector ${excerpt(text.replace(/\s+/g, ' '), LONGEST_SELECTOR_SHOWN)}`;
    if (devices.length === 1) return phrase ? `it does not have ${phrase}` : `it does not match ${selected}`;
    const none = left.length < devices.length ? 'none that matches otherwise' : left.length === 2 ? 'neither' : 'none';
    return `${none} ${phrase ? `has ${phrase}` : `matches ${selected}`}`;
  }
  return 'none matches the selectors';
}

/** A phrase to follow "it has". */
function describeLack(alternative: Alternative, nodes: DeviceShortage[]): string {
  const { name, className, count, isOfClass, selects } = alternative;
  const ofClass = ({ properties }: Device) => isOfClass(properties) === true;
  const matches = ({ properties }: Device) => selects(properties) === true;
  const kind = `of the class ${className}`;
  const among = (devicesOn: typeof freeOn) => [...new Set(nodes.flatMap(devicesOn))].filter(ofClass);
  // If waiting cannot help, it is no news which of the devices are in use.
  const countsAll = nodes.every(({ isForGood }) => isForGood) && among(usableOn).length > among(freeOn).length;
  const devicesOn = countsAll ? usableOn : freeOn;
  const counted = (number: number) => `${number} ${countsAll ? '' : 'free '}device${number === 1 ? '' : 's'}`;
  const free = among(devicesOn);
  const matching = free.filter(matches);
  const isLeftOut = (device: Device) => !!device.unsupported && matches(device);
  const leftOut = [nodes[0]?.inventory.pools.unattached() ?? [], ...nodes.map(({ devices }) => devices)]
    .find((devices) => devices.some(isLeftOut))
    ?.find(isLeftOut);
  const aside = leftOut ? ` (apart from those that use ${leftOut.unsupported}, which Spillway does not support)` : '';
  if (free.length === 0)
    return `no ${nodes.some(({ devices }) => devices.some(ofClass)) ? 'free device' : 'devices'} ${kind}${aside}`;
  if (matching.length === 0) return `${counted(free.length)} ${kind}${aside}, and ${whyNoneMatches(alternative, free)}`;
  const has = `${counted(matching.length)} ${kind}${matching.length < free.length ? ' that the selectors accept' : ''}${aside}`;
  if (count === undefined) return `${has}, but no node on which all are free, as the request ${name} needs`;
  const most = nodes.reduce((highest, node) => Math.max(highest, devicesOn(node).filter(matches).length), 0);
  return `${has}, but at most ${most} on one node, and the request ${name} needs ${count}`;
}

/** What these nodes have, as a phrase to follow "it has". The nodes that got the furthest with the requests decide. */
export function describeShortages(shortages: DeviceShortage[]): string {
  const requests = (shortages[0] as DeviceShortage).claims.flat();
  if (shortages.some(({ unmet }) => !unmet)) {
    const attributes = new Set(requests.flat().flatMap(({ constraints }) => constraints.map((each) => each.attribute)));
    const classes = [...new Set(requests.flat().map(({ className }) => className))].join(' and ');
    const together =
      attributes.size > 0 ? `that agree on ${[...attributes].join(' and ')}` : 'for all requests at once';
    return `free devices of the class ${classes}, but no node with enough ${together}`;
  }
  // The nodes on which waiting can help say the most about what the pod waits for.
  const hopeful = shortages.filter(({ isForGood }) => !isForGood);
  const telling = hopeful.length > 0 ? hopeful : shortages;
  const unmet = requests.findLast((request) => telling.some((each) => each.unmet === request)) ?? [];
  const nodes = shortages.filter((each) => each.unmet === unmet);
  const phrases = unmet.slice(0, MOST_ALTERNATIVES_SHOWN).map((each) => describeLack(each, nodes));
  return [...new Set(phrases)].join(', and, for the next alternative, ');
}
