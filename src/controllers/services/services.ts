import { sameJson } from '../../api/equality.ts';
import {
  isFinished,
  isHealthy,
  keyOf,
  namespaceOf,
  refOf,
  uidOf,
  type KubeObject,
  type Pod,
  type Service,
} from '../../api/objects.ts';
import { policyAt, type HomeCache } from '../../cache/home-cache.ts';
import { watchRemote, type Remote, type RemoteClient } from '../../cache/remote.ts';
import { KubeClient } from '../../kube/client.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Policies, Services } from '../../kube/kinds.ts';
import { readyNamespaceOf, type RemoteInfo } from '../../placement/remote-info.ts';
import type { Place } from '../../translation/mirrored.ts';
import { isOfHeadless, MOST_RELAYED_SERVICES } from '../../translation/open-services.ts';
import { isTunnelled } from '../../translation/relay.ts';
import {
  isAlias,
  isHeadless,
  localCopy,
  routedCopy,
  selectsPod,
  SERVICE_NAME_LABEL,
  sliceCopy,
} from '../../translation/services.ts';
import { recordOf } from '../../translation/status.ts';
import { converge, flatMapInSlices, ownersAmong, REFUSED_RETRY_MS } from '../mirroring.ts';
import { callersOf, servicesThroughTunnel } from './through-tunnel.ts';

const MOST_EVENTS = 8;

interface ServiceParts {
  home: HomeCache;
  homeClient: KubeClient;
  remote: Remote;
  remoteClient: RemoteClient;
  info: RemoteInfo;
  events: Pick<EventRecorder, 'record'>;
  clock: Clock;
}

const serviceOf = (slice: KubeObject | undefined) => slice?.metadata.labels?.[SERVICE_NAME_LABEL] ?? '';

const standingOf = (pod: Pod | undefined) =>
  pod && [pod.spec.nodeName, isFinished(pod), !!recordOf(pod), pod.metadata.labels];

/** Keeps on one remote the Services that its network calls for. Its keys are home namespaces. */
export function serviceController(parts: ServiceParts): Controller {
  const { home, remote } = parts;
  const { cache } = remote;
  const mirror = new ServiceMirror(parts);
  const ownersOf = (objects: (KubeObject | undefined)[]) => ownersAmong(objects, home.id);
  const byOwner = (next: KubeObject | undefined, previous: KubeObject | undefined) => ownersOf([next ?? previous]);
  const byNamespace = (_: unknown, __: unknown, key: string) => refOf(key).namespace;
  const hasTunnel = () => isTunnelled(remote.cluster);
  const allKeys = () => [
    ...cache.relays.homeNamespaces(),
    ...[...home.services.values()].map(namespaceOf),
    ...ownersOf([...cache.services.values(), ...cache.endpointSlices.values()]),
  ];
  return {
    name: 'services',
    remote: remote.name,
    watches: [
      watch(home.services, byNamespace),
      watch(home.policies, byNamespace),
      watch(home.services, (_, __, key) => hasTunnel() && callersOf(parts, refOf(key).namespace ?? '')),
      watch(
        home.endpointSlices,
        (next, previous, key) =>
          hasTunnel() && isOfHeadless(next ?? previous, home) && callersOf(parts, refOf(key).namespace ?? ''),
      ),
      watch(cache.relays, (_, __, homeNamespace) => homeNamespace),
      watch(cache.copies, (copy, previous) => {
        const servingOf = (pod: Pod | undefined) => pod && isHealthy(pod) && pod.metadata.labels;
        return (
          hasTunnel() &&
          !sameJson(servingOf(copy?.pod) || undefined, servingOf(previous?.pod) || undefined) &&
          (copy ?? previous)?.homeRef.namespace
        );
      }),
      watch(home.endpointSlices, (_, __, key) => remote.cluster.spec.network === 'Routed' && refOf(key).namespace),
      watch(home.podsByUid, (pod, previous) => {
        const namespace = (pod ?? previous)?.metadata.namespace ?? '';
        const isRelevant =
          home.remoteOf((pod ?? previous)?.spec.nodeName) === remote.name &&
          (hasTunnel() || home.services.inNamespace(namespace).length > 0);
        return isRelevant && !sameJson(standingOf(pod), standingOf(previous)) && namespace;
      }),
      watch(cache.services, byOwner),
      watch(cache.endpointSlices, byOwner),
      watch(cache.namespaces, byOwner),
      watch(cache.bindings, (_, __, key) => byOwner(cache.namespaces.get(refOf(key).namespace ?? ''), undefined)),
      ...watchRemote(home, remote, allKeys),
    ],
    objectOf: (namespace) => policyAt(home, namespace),
    reconcile: (namespace) => mirror.reconcile(namespace),
  };
}

class ServiceMirror {
  readonly #parts: ServiceParts;
  readonly #remote: Remote;

  constructor(parts: ServiceParts) {
    this.#parts = parts;
    this.#remote = parts.remote;
  }

  get #isRouted(): boolean {
    return this.#remote.cluster.spec.network === 'Routed';
  }

  async #wantedServices(homeNamespace: string): Promise<{ place: Place; services: Service[] } | undefined> {
    const { home, info } = this.#parts;
    const { cache, name, cluster } = this.#remote;
    const policy = home.policyFor(homeNamespace, cluster);
    const all = home.services.inNamespace(homeNamespace);
    if (all.length === 0) return undefined;
    // They are there before a pod's copy is, which may look for them as it starts.
    const pods = home.podsOn(name, homeNamespace).filter((pod) => !isFinished(pod));
    const copy = pods.flatMap((pod) => cache.copies.of(uidOf(pod))).find(({ pod }) => !isFinished(pod));
    const isUsed = this.#isRouted || pods.length > 0;
    const namespace = copy ? namespaceOf(copy.pod) : isUsed && policy && readyNamespaceOf(policy, info);
    if (!namespace) return undefined;
    const place = { homeId: home.id, remote: name, namespace };
    if (this.#isRouted) return { place, services: all.map((service) => routedCopy(service, place)) };
    return {
      place,
      services: (await this.#usedAmong(all, pods, namespace)).map((service) => localCopy(service, place)),
    };
  }

  /** On an Isolated remote, a Service is of use if it selects one of these pods, or is an alias that one of them calls. */
  async #usedAmong(services: Service[], pods: Pod[], namespace: string): Promise<Service[]> {
    const { home, homeClient, clock } = this.#parts;
    const called = new Set<Service>();
    if (services.some(isAlias)) {
      for (const pod of pods) await home.evidence.variables.readFor(pod, homeClient);
      for (const service of await flatMapInSlices(pods, clock, (pod) => home.evidence.servicesCalledBy(pod)))
        if (isAlias(service)) called.add(service);
    }
    // Its clients may have cached its ClusterIP, which must therefore outlast a restart of its only pod.
    const isKept = (service: Service) =>
      !isHeadless(service) &&
      !isAlias(service) &&
      !!service.spec?.selector &&
      !!this.#remote.cache.services.get(`${namespace}/${service.metadata.name}`)?.spec?.selector;
    return flatMapInSlices(services, clock, (service) =>
      called.has(service) || isKept(service) || pods.some((pod) => selectsPod(service, pod.metadata.labels))
        ? [service]
        : [],
    );
  }

  /** A Service of another namespace is not this tenant's, so what goes wrong is told on the tenant's policy. */
  async #reconcileThroughTunnel(homeNamespace: string): Promise<number | undefined> {
    const { home, events } = this.#parts;
    const { cache, name } = this.#remote;
    const { copies, sources, leftOut } = await servicesThroughTunnel(this.#parts, homeNamespace);
    const owner = { homeId: home.id, homeNamespace };
    const refusals = await converge(this.#parts, cache.services, owner, copies);
    await converge(this.#parts, cache.endpointSlices, owner, []);

    const tooMany = `a namespace may have ${MOST_RELAYED_SERVICES} Services there. Name fewer in the policy's services`;
    const causes = [...refusals, ...leftOut.slice(0, 1).map((copy) => [copy, tooMany] as const)];
    const policy = home.policyOf(homeNamespace);
    for (const [copy, cause] of causes.slice(0, MOST_EVENTS)) {
      const message = `${name}: the Service ${keyOf((sources.get(copy) as Service).metadata)} cannot be called from there: ${cause}`;
      if (policy) events.record(Policies, policy, { type: 'Warning', reason: 'NotCopied', message }, 1);
    }
    return refusals.size > 0 ? REFUSED_RETRY_MS : undefined;
  }

  async reconcile(homeNamespace: string): Promise<number | undefined> {
    const { home, events } = this.#parts;
    const { cache, name, connection } = this.#remote;
    if (connection.unavailable) return undefined;
    if (isTunnelled(this.#remote.cluster)) return this.#reconcileThroughTunnel(homeNamespace);
    const { place, services = [] } = (await this.#wantedServices(homeNamespace)) ?? {};
    const owner = { homeId: home.id, homeNamespace };
    const refusals = await converge(this.#parts, cache.services, owner, services);

    const placed = new Set(services.map(({ metadata }) => metadata.name).filter((service) => !refusals.has(service)));
    const slices =
      place && this.#isRouted
        ? home.endpointSlices.inNamespace(homeNamespace).map((slice) => sliceCopy(slice, place))
        : [];

    const wantedSlices = slices.filter((slice) => placed.has(serviceOf(slice)));
    for (const [slice, message] of await converge(this.#parts, cache.endpointSlices, owner, wantedSlices)) {
      refusals.set(serviceOf(home.endpointSlices.get(`${homeNamespace}/${slice}`)), message);
    }

    for (const [serviceName, message] of refusals) {
      const service = home.services.get(`${homeNamespace}/${serviceName}`);
      if (service)
        events.record(Services, service, { type: 'Warning', reason: 'NotCopied', message: `${name}: ${message}` });
    }
    return refusals.size > 0 ? REFUSED_RETRY_MS : undefined;
  }
}
