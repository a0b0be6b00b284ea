import { isFinished, namespaceOf, refOf, type KubeObject, type Service } from '../../api/objects.ts';
import { policyAt, type HomeCache } from '../../cache/home-cache.ts';
import { watchRemote, type Remote, type RemoteClient } from '../../cache/remote.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Services } from '../../kube/kinds.ts';
import { readyNamespaceOf, type RemoteInfo } from '../../placement/remote-info.ts';
import type { Place } from '../../translation/mirrored.ts';
import {
  headlessCopy,
  isHeadless,
  routedCopy,
  selectsPod,
  SERVICE_NAME_LABEL,
  sliceCopy,
} from '../../translation/services.ts';
import { converge, flatMapInSlices, ownersAmong, REFUSED_RETRY_MS } from '../mirroring.ts';

interface ServiceParts {
  home: HomeCache;
  remote: Remote;
  remoteClient: RemoteClient;
  info: RemoteInfo;
  events: Pick<EventRecorder, 'record'>;
  clock: Clock;
}

/** Keeps on one remote the Services that its network calls for. Its keys are home namespaces. */
export function serviceController(parts: ServiceParts): Controller {
  const { home, remote } = parts;
  const { cache } = remote;
  const mirror = new ServiceMirror(parts);
  const ownersOf = (objects: (KubeObject | undefined)[]) => ownersAmong(objects, home.id);
  const byOwner = (next: KubeObject | undefined, previous: KubeObject | undefined) => ownersOf([next ?? previous]);
  const byNamespace = (_: unknown, __: unknown, key: string) => refOf(key).namespace;
  const allKeys = () => [
    ...[...home.services.values()].map(namespaceOf),
    ...ownersOf([...cache.services.values(), ...cache.endpointSlices.values()]),
  ];
  return {
    name: 'services',
    remote: remote.name,
    watches: [
      watch(home.services, byNamespace),
      watch(home.policies, byNamespace),
      watch(home.endpointSlices, (_, __, key) => remote.cluster.spec.network === 'Routed' && refOf(key).namespace),
      watch(cache.copies, (copy, previous) => {
        const namespace = (copy ?? previous)?.homeRef.namespace ?? '';
        return home.services.inNamespace(namespace).length > 0 && namespace;
      }),
      watch(cache.services, byOwner),
      watch(cache.endpointSlices, byOwner),
      watch(cache.namespaces, byOwner),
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
    const { home, info, clock } = this.#parts;
    const { cache, name, cluster } = this.#remote;
    const policy = home.policyFor(homeNamespace, cluster);
    const relevant = home.services
      .inNamespace(homeNamespace)
      .filter((service) => this.#isRouted || isHeadless(service));
    if (relevant.length === 0) return undefined;
    const running = cache.copies
      .all()
      .filter(
        ({ pod, homeRef, homeUid }) =>
          homeRef.namespace === homeNamespace && !isFinished(pod) && home.podsByUid.get(homeUid),
      );
    // Under Routed they are there before the first pod, which may look for them as it starts.
    const namespace = running[0]
      ? namespaceOf(running[0].pod)
      : this.#isRouted && policy && readyNamespaceOf(policy, info);
    if (!namespace) return undefined;
    const place = { homeId: home.id, remote: name, namespace };
    if (this.#isRouted) return { place, services: relevant.map((service) => routedCopy(service, place)) };
    const isUsed = (service: Service) => running.some(({ pod }) => selectsPod(service, pod.metadata.labels));
    const services = await flatMapInSlices(relevant, clock, (service) =>
      isUsed(service) ? [headlessCopy(service, place)] : [],
    );
    return { place, services };
  }

  async reconcile(homeNamespace: string): Promise<number | undefined> {
    const { home, events } = this.#parts;
    const { cache, name, connection } = this.#remote;
    if (connection.unavailable) return undefined;
    const { place, services = [] } = (await this.#wantedServices(homeNamespace)) ?? {};
    const owner = { homeId: home.id, homeNamespace };
    const refusals = await converge(this.#parts, cache.services, owner, services);

    const placed = new Set(services.map(({ metadata }) => metadata.name).filter((service) => !refusals.has(service)));
    const slices =
      place && this.#isRouted
        ? home.endpointSlices.inNamespace(homeNamespace).map((slice) => sliceCopy(slice, place))
        : [];
    const serviceOf = (slice: KubeObject | undefined) => slice?.metadata.labels?.[SERVICE_NAME_LABEL] ?? '';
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
