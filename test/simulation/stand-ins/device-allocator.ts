// The simulator's own allocator. It shares no code with the one that it judges, and knows only what
// test/support/resource-claims.ts builds: exact counts of one node's devices, and three forms of selector.
import { DeviceClasses, ResourceClaims, ResourceSlices } from '../../../src/kube/kinds.ts';
import { amountOf } from '../amounts.ts';
import { Grouping } from '../grouping.ts';
import { allocatedNodeOf, requestsIn } from '../resource-claims.ts';

const SELECTOR_FORMS = [
  [/^device\.driver == '(.+)'$/, (device, driver) => device.driver === driver],
  [
    /^device\.capacity\['(.+)'\]\.(\w+)\.compareTo\(quantity\('(.+)'\)\) >= 0$/,
    (device, driver, name, least) =>
      device.driver === driver && amountOf(device.capacity[name].value) >= amountOf(least),
  ],
  [
    /^device\.attributes\['(.+)'\]\.(\w+) == '(.+)'$/,
    (device, driver, name, text) => device.driver === driver && device.attributes[name].string === text,
  ],
];

function isSelected(device, { cel: { expression } }) {
  const [pattern, holds] = SELECTOR_FORMS.find(([each]) => each.test(expression)) ?? [];
  if (!pattern) throw new Error(`the simulator does not know the selector ${expression}`);
  return holds(device, ...pattern.exec(expression).slice(1));
}

/**
 * Gives each need a device of its own, and returns them in the needs' order, or nothing if that cannot be done. An earlier
 * need gives up its device if it can take another.
 */
export function matchDevices(needs, devices) {
  const holders = new Map();
  const serve = (need, tried) =>
    devices.some((device) => {
      if (tried.has(device) || !need.accepts(device)) return false;
      tried.add(device);
      if (holders.has(device) && !serve(holders.get(device), tried)) return false;
      holders.set(device, need);
      return true;
    });
  if (!needs.every((need) => serve(need, new Set()))) return undefined;
  return needs.map((need) => devices.find((device) => holders.get(device) === need));
}

/** The devices of one cluster, and which of them its claims have. */
export class Devices {
  #server;
  #slicesByNode;
  #claimsByNode;

  constructor(server) {
    this.#server = server;
    this.#slicesByNode = new Grouping(server, ResourceSlices, ({ spec }) => spec.nodeName);
    this.#claimsByNode = new Grouping(server, ResourceClaims, allocatedNodeOf);
  }

  /** Each is `{ driver, pool, name, attributes, capacity }`. */
  on(nodeName) {
    return this.#slicesByNode
      .get(nodeName)
      .flatMap(({ spec: { driver, pool, devices } }) =>
        devices.map((device) => ({ ...device, driver, pool: pool.name })),
      );
  }

  freeOn(nodeName) {
    const taken = this.#claimsByNode.get(nodeName).flatMap(({ status }) => status.allocation.devices.results);
    const isTaken = ({ driver, pool, name }) =>
      taken.some((each) => each.driver === driver && each.pool === pool && each.device === name);
    return this.on(nodeName).filter((device) => !isTaken(device));
  }

  /** One `{ claim, request, accepts(device) }` for each device that the claims ask for. They may be another cluster's. */
  needsOf(claims) {
    return claims.flatMap((claim) =>
      requestsIn(claim).flatMap(({ name, deviceClassName, count, selectors = [] }) => {
        const deviceClass = this.#server.get(DeviceClasses, { name: deviceClassName });
        const accepts = (device) =>
          !!deviceClass && [...deviceClass.spec.selectors, ...selectors].every((each) => isSelected(device, each));
        return Array.from({ length: count }, () => ({ claim, request: name, accepts }));
      }),
    );
  }
}
