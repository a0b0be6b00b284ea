import { isFinished, namespaceOf, uidOf, type Pod } from '../../api/objects.ts';
import { gatewayPortsOf } from '../../translation/copy-endpoints.ts';
import { PortCircle, type PortMap } from '../../translation/port-maps.ts';

/** A third of all, so that no namespace can take every port. */
export const MOST_PORTS_OF_A_NAMESPACE = 4000;

/** Which pod has which ports of the gateways. The pods' statuses are the record, which no tenant can write. */
export class GatewayPorts {
  readonly #circle: PortCircle;
  readonly #byPod = new Map<string, { namespace: string; ports: PortMap }>();
  readonly #owners = new Map<number, string>();
  readonly #counts = new Map<string, number>();

  constructor(circle: PortCircle, pods: Iterable<Pod>) {
    this.#circle = circle;
    for (const pod of pods) if (!isFinished(pod)) this.#hold(pod, [...gatewayPortsOf(pod).keys()], false);
  }

  /** Gives the pod these ports, as far as there are any left, and takes back its others. It keeps those that it has. */
  assign(pod: Pod, wanted: number[]): PortMap {
    return this.#hold(pod, wanted, true);
  }

  release(uid: string): void {
    const { namespace, ports } = this.#byPod.get(uid) ?? {};
    if (!namespace || !ports) return;
    for (const port of ports.values()) this.#owners.delete(port);
    const count = (this.#counts.get(namespace) ?? 0) - ports.size;
    if (count > 0) this.#counts.set(namespace, count);
    else this.#counts.delete(namespace);
    this.#byPod.delete(uid);
  }

  /** A stale leader may have given one port to two pods. The second of them to come here then gets another. */
  #hold(pod: Pod, wanted: number[], mayTake: boolean): PortMap {
    const [uid, namespace] = [uidOf(pod), namespaceOf(pod)];
    const earlier = new Map([...(this.#byPod.get(uid)?.ports ?? []), ...gatewayPortsOf(pod)]);
    this.release(uid);
    const ports: PortMap = new Map();
    const isTaken = (port: number) => this.#owners.has(port);
    for (const own of wanted.slice(0, MOST_PORTS_OF_A_NAMESPACE - (this.#counts.get(namespace) ?? 0))) {
      const kept = earlier.get(own);
      const given = kept && !isTaken(kept) ? kept : mayTake ? this.#circle.take(isTaken) : undefined;
      if (!given) continue;
      ports.set(own, given);
      this.#owners.set(given, uid);
    }
    if (ports.size === 0) return ports;
    this.#byPod.set(uid, { namespace, ports });
    this.#counts.set(namespace, (this.#counts.get(namespace) ?? 0) + ports.size);
    return ports;
  }
}
