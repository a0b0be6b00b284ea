import { allocatedNodeOf, distinctClaimsOf, requestsIn, resourceClaimsOf } from '../resource-claims.ts';
import { isActive, remoteOf } from '../pods.ts';
import { matchDevices } from '../stand-ins/device-allocator.ts';

/** The devices of one cluster, for one trial of the oracle in room.ts. It too may miss room that exists. */
export class DeviceRoom {
  #world;
  #cluster;
  #heldCount;
  #free = new Map();
  /** The node that this trial has chosen for each of home's claims. */
  #nodes = new Map();

  /** The `unplaced` pods hold devices that cannot be seen from outside, so they are taken to hold the best of every node. */
  constructor(world, cluster, unplaced) {
    this.#world = world;
    this.#cluster = cluster;
    this.#heldCount = distinctClaimsOf(world.home.server, unplaced)
      .flatMap(requestsIn)
      .reduce((total, { count }) => total + count, 0);
  }

  /** Gives a home pod its devices on that node, and returns whether it could. */
  take(pod, nodeName) {
    if (!pod.spec.resourceClaims) return true;
    const { devices } = this.#cluster;
    const claims = resourceClaimsOf(this.#world.home.server, pod);
    if (claims.some((claim) => (this.#nodeOf(claim) ?? nodeName) !== nodeName)) return false;
    const needs = devices.needsOf(claims.filter((claim) => this.#nodeOf(claim) === undefined));
    const held = needs.flatMap((need) => Array.from({ length: this.#heldCount }, () => ({ ...need })));
    const free = this.#free.get(nodeName) ?? devices.freeOn(nodeName);
    const chosen = matchDevices([...needs, ...held], free)?.slice(0, needs.length);
    if (!chosen) return false;
    this.#free.set(
      nodeName,
      free.filter((device) => !chosen.includes(device)),
    );
    for (const claim of claims) this.#nodes.set(claim, nodeName);
    return true;
  }

  /** The node to which a claim is tied already. It is `false` if that is in another cluster, or is not known yet. */
  #nodeOf(claim) {
    const { home } = this.#world;
    if (this.#nodes.has(claim)) return this.#nodes.get(claim);
    if (allocatedNodeOf(claim)) return this.#cluster === home && allocatedNodeOf(claim);
    const user = home
      .pods()
      .find((pod) => isActive(pod) && remoteOf(pod) && resourceClaimsOf(home.server, pod).includes(claim));
    return user && (this.#cluster.copies?.first(user.metadata.uid)?.spec.nodeName ?? false);
  }
}
