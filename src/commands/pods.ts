// Where pods run, what they cost and why they wait. It needs no more than the built-in view role in their namespace.
import { COPY_CONDITION, NEEDS_CONDITION, POLICY_NAME, REMOTE_NODE_ANNOTATION, remoteNameOf } from '../api/names.ts';
import { conditionOf, isFinished, namespaceOf, uidOf, type Event, type Pod, type Quantities } from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { Events, Pods, Policies, RemoteClusters } from '../kube/kinds.ts';
import { addTo, readableRequestsOf } from '../matching/requests.ts';
import { hourlyPriceOf } from '../placement/prices.ts';
import { createLogger } from '../telemetry/logger.ts';
import { remoteDevicesOf } from '../translation/remote-node.ts';
import { requireInstalled } from './installation.ts';
import { allPermitted, needing } from './permissions.ts';
import { causeOfWaiting, eventsByPod, placesInQueue, WAITING_EVENTS, type Cause } from './reasons.ts';

export interface PodRow extends Cause {
  namespace: string;
  name: string;
  phase: string;
  /** `home` or a remote's name. It is unset until the pod is bound. */
  cluster?: string;
  /** A remote may be named "home" too. */
  remote?: boolean;
  /** The real node. */
  node?: string;
  /** It is set for an unfinished pod on a remote that has prices. */
  hourlyPrice?: number;
  /** Its place among the waiting pods of its namespace, from 1. */
  queuePosition?: number;
  /** What an offloaded pod needs, and lacks where it runs. */
  note?: string;
}

/** The known remotes, each with its prices. A tenant learns of them from the policy. */
function pricesByRemote(policies: Iterable<Policy>, clusters: Iterable<RemoteCluster>) {
  return new Map<string, Quantities | undefined>([
    ...[...policies].flatMap(({ status }) => status?.clusters ?? []).map(({ name, prices }) => [name, prices] as const),
    ...[...clusters].map(({ metadata, spec }) => [metadata.name, spec.prices] as const),
  ]);
}

/** The price of a pod whose requests cannot be read is not a number, and nor is any sum that includes it. */
function priceOf(pod: Pod, prices: Quantities): number {
  const requests = readableRequestsOf(pod);
  return requests ? hourlyPriceOf(addTo(remoteDevicesOf(pod), requests), prices) : NaN;
}

function whereaboutsOf(pod: Pod, remotes: Map<string, Quantities | undefined>): Partial<PodRow> {
  const { nodeName } = pod.spec;
  if (!nodeName) return {};
  const name = remoteNameOf(nodeName);
  // A physical node's name may start as a virtual one's does.
  if (name === undefined || !(remotes.has(name) || conditionOf(pod, COPY_CONDITION)))
    return { cluster: 'home', remote: false, node: nodeName };
  const prices = isFinished(pod) ? undefined : remotes.get(name);
  const node = pod.metadata.annotations?.[REMOTE_NODE_ANNOTATION];
  return { cluster: name, remote: true, node, hourlyPrice: prices && priceOf(pod, prices) };
}

/** The pods of one namespace or of all, with the policies and events that tell about them. */
export class PodListing {
  readonly pods: Informer<Pod>;
  readonly policies: Informer<Policy>;
  readonly #clusters: Informer<RemoteCluster>;
  readonly #events: Informer<Event>[];
  readonly #client: KubeClient;
  readonly #namespace: string | undefined;

  constructor(client: KubeClient, namespace: string | undefined) {
    const log = createLogger('silent');
    this.#client = client;
    this.#namespace = namespace;
    this.pods = new Informer(Pods, { log, namespace });
    this.policies = new Informer(Policies, { log, namespace });
    this.#clusters = new Informer(RemoteClusters, { log, isOptional: true });
    this.#events = WAITING_EVENTS.map(
      (reason) => new Informer(Events, { log, namespace, fieldSelector: `reason=${reason}`, isOptional: true }),
    );
  }

  async read(): Promise<this> {
    const [client, namespace] = [this.#client, this.#namespace];
    const readPolicies = () => requireInstalled(client, Policies, namespace).then(() => this.policies.list(client));
    await allPermitted([
      needing('list', Pods, namespace, this.pods.list(client)),
      needing('list', Policies, namespace, readPolicies()),
      ...this.#events.map((informer) => informer.list(client).catch(ignoring(403))),
    ]);
    await this.#clusters.list(client).catch(ignoring(403));
    return this;
  }

  /** Follows every change until the signal, and tells of each. */
  async follow(onChange: () => void, signal: AbortSignal): Promise<void> {
    const informers = [this.pods, this.policies, this.#clusters, ...this.#events].filter(({ synced }) => synced);
    for (const { changes } of informers) changes.on(onChange, signal);
    await Promise.all(informers.map((informer) => informer.run(this.#client, signal)));
  }

  /** By the pod's UID, in the order of namespace and name. */
  rows(): Map<string, PodRow> {
    const pods = [...this.pods.entries()]
      .toSorted(([first], [second]) => (first < second ? -1 : 1))
      .map(([, pod]) => pod);
    const remotes = pricesByRemote(this.policies.values(), this.#clusters.values());
    const eventsOf = eventsByPod(this.#events.flatMap((informer) => [...informer.values()]));
    const places = placesInQueue(pods, (namespace) => this.policies.get(`${namespace}/${POLICY_NAME}`));
    const rowOf = (pod: Pod): PodRow => {
      const { phase = 'Pending', reason, message } = pod.status ?? {};
      const needs = conditionOf(pod, NEEDS_CONDITION);
      return {
        namespace: namespaceOf(pod),
        name: pod.metadata.name,
        phase,
        ...whereaboutsOf(pod, remotes),
        queuePosition: places.get(uidOf(pod)),
        ...(phase === 'Pending' ? causeOfWaiting(pod, eventsOf(pod)) : { reason, message }),
        note: isFinished(pod) || needs?.status !== 'False' ? undefined : needs.message,
      };
    };
    return new Map(pods.map((pod) => [uidOf(pod), rowOf(pod)]));
  }
}
