import { sameJson } from '../../api/equality.ts';
import { RELAY_REVISION_ANNOTATION } from '../../api/names.ts';
import { isFinished, isHealthy, namespaceOf, refOf, type KubeObject, type Pod } from '../../api/objects.ts';
import { policyAt } from '../../cache/home-cache.ts';
import { isLive, type RelayRefusal } from '../../cache/relays.ts';
import { watchRemote, type Remote } from '../../cache/remote.ts';
import { isTunnelUp, watchTunnels } from '../../cache/tunnels.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { ApiError } from '../../kube/errors.ts';
import { DisruptionBudgets, Pods } from '../../kube/kinds.ts';
import { withNodeHint } from '../../placement/node-hint.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import * as relays from '../../translation/relay.ts';
import { converge, ownersAmong, type MirrorParts } from '../mirroring.ts';
import { nextNamespaceOf, placeOf, placesInUse, resolverOf, type PlaceParts } from './places.ts';

/** A relay stays for this long after its namespace's last pod, so that the next need not wait for another. */
const LINGER_MS = 600_000;
const RECHECK_MS = 10_000;
/** A new namespace refuses pods until it has its default account. */
const BARE_NAMESPACE = /error looking up service account|status unknown for quota/;
const BARE_RETRY_MS = 200;
const RELAYS_WANTED = 2;
/** Something there may end each relay at once, so no more than this are created from one recheck to the next. */
const MOST_CREATED_IN_A_ROW = 4;

export interface RelayParts extends MirrorParts, PlaceParts {
  scheduler: Scheduler;
  tunnel: relays.TunnelSettings;
}

/** Under a quota of fewer pods than this, the namespace's own pods have more use for the place of a second relay. */
const FEWEST_PODS_FOR_SPARE = 20;

const hasFewPlaces = ({ cache }: Remote, { namespace }: relays.RelayPlace): boolean =>
  cache.quotas
    .inNamespace(namespace)
    .some(({ spec }) => ['pods', 'count/pods'].some((key) => Number(spec?.hard?.[key]) < FEWEST_PODS_FOR_SPARE));

export const isOfRevision = ({ metadata }: Pod, revision: string): boolean =>
  metadata.annotations?.[RELAY_REVISION_ANNOTATION] === revision;

/** Keeps on one remote the relays that its copies need, with their resolver's Service. Its keys are home namespaces. */
export function relayController(parts: RelayParts): Controller {
  const { home, remote } = parts;
  const { name, cache } = remote;
  const keeper = new RelayKeeper(parts);
  const ifRelayed = (namespace: string | undefined) =>
    !!namespace && (relays.isTunnelled(remote.cluster) || cache.relays.of(namespace).length > 0) && namespace;
  const partOwners = (objects: Iterable<KubeObject | undefined>) =>
    ownersAmong(
      [...objects].filter((each) => each && relays.isRelayPart(each)),
      home.id,
    );
  const allKeys = () => [
    ...(relays.isTunnelled(remote.cluster) ? [home.namespace, ...home.podsOn(name).map(namespaceOf)] : []),
    ...cache.relays.homeNamespaces(),
    ...partOwners([...cache.services.values(), ...cache.disruptionBudgets.values()]),
  ];
  const isActive = (pod: Pod | undefined) => !!pod && home.remoteOf(pod.spec.nodeName) === name && !isFinished(pod);
  const isRunning = (copy: Pod | undefined) => !!copy && !isFinished(copy);
  return {
    name: 'relays',
    remote: name,
    watches: [
      watch(
        home.podsByUid,
        (pod, previous) => isActive(pod) !== isActive(previous) && ifRelayed((pod ?? previous)?.metadata.namespace),
      ),
      watch(
        cache.copies,
        (copy, previous) =>
          isRunning(copy?.pod) !== isRunning(previous?.pod) && ifRelayed((copy ?? previous)?.homeRef.namespace),
      ),
      watch(
        home.policies,
        (next, previous, key) => !sameJson(next?.spec, previous?.spec) && ifRelayed(refOf(key).namespace),
      ),
      ...watchTunnels(home, remote, (homeNamespace) => homeNamespace),
      watch(cache.services, (next, previous) => partOwners([next ?? previous])),
      watch(cache.disruptionBudgets, (next, previous) => partOwners([next ?? previous])),
      watch(cache.namespaces, (next) => ifRelayed(ownersAmong([next], home.id)[0])),
      watch(cache.bindings, (_, __, key) =>
        ifRelayed(ownersAmong([cache.namespaces.get(refOf(key).namespace ?? '')], home.id)[0]),
      ),
      ...watchRemote(home, remote, allKeys),
    ],
    objectOf: (namespace) => policyAt(home, namespace),
    reconcile: (namespace) => keeper.reconcile(namespace),
  };
}

class RelayKeeper {
  readonly #parts: RelayParts;
  /** Since when each home namespace that still has a relay has had no pod here. A new leader starts these times anew. */
  readonly #idleSinceMs = new Map<string, number>();
  /** When each home namespace's latest relays were created. */
  readonly #createdMs = new Map<string, number[]>();

  constructor(parts: RelayParts) {
    this.#parts = parts;
  }

  async reconcile(homeNamespace: string): Promise<number | undefined> {
    const { home, remote } = this.#parts;
    const { cache, connection } = remote;
    if (connection.unavailable) return undefined;
    const isTrial = homeNamespace === home.namespace;
    const inUse = isTrial ? this.#trialPlace() : placesInUse(this.#parts, homeNamespace);
    const idle = this.#lingeringPlace(homeNamespace, inUse);
    const kept = new Set([...inUse.keys(), ...(idle ? [idle] : [])]);

    // Nothing is connected to these any more, and a dead node must not keep their namespace from going.
    for (const relay of cache.relays.of(homeNamespace))
      if (!kept.has(namespaceOf(relay)) || isFinished(relay)) await this.#delete(relay, 0);
    let refusal = isTrial ? undefined : await this.#keepParts(homeNamespace, inUse, kept);
    try {
      for (const there of inUse.keys()) refusal ??= await this.#keepRelays(placeOf(this.#parts, homeNamespace, there));
    } catch (error) {
      if (!(error instanceof ApiError) || error.code >= 500 || error.code === 429) throw error;
      if (BARE_NAMESPACE.test(error.message)) return BARE_RETRY_MS;
      // Each try has a new name, and the text must stay the same.
      const cause = error.message.replace(/spillway-relay-\w+/g, 'spillway-relay-');
      if (!cache.relays.of(homeNamespace).some(isHealthy))
        refusal = { message: `the remote refuses the relay: ${cause}` };
    }
    if (!sameJson(refusal, cache.relays.refusals.get(homeNamespace))) cache.relays.refusals.set(homeNamespace, refusal);
    if (kept.size === 0) this.#createdMs.delete(homeNamespace);
    return kept.size > 0 ? RECHECK_MS : undefined;
  }

  async #delete({ metadata }: Pod, graceSeconds?: number): Promise<void> {
    if (metadata.deletionGracePeriodSeconds !== 0)
      await this.#parts.remoteClient().delete(Pods, metadata, graceSeconds);
  }

  #trialPlace(): Map<string, Pod[]> {
    const { home, remote, tunnel } = this.#parts;
    const { cluster, cache } = remote;
    const there = relays.trialNamespaceOn(cluster, home.id);
    const isReady =
      cache.owns(home.namespace, there) &&
      !cache.lacksBindingIn(there) &&
      !cache.namespaces.get(there)?.metadata.deletionTimestamp;
    return new Map(relays.needsTrial(cluster, tunnel) && isReady ? [[there, []]] : []);
  }

  #lingeringPlace(homeNamespace: string, inUse: Map<string, Pod[]>): string | undefined {
    const { remote, clock } = this.#parts;
    const there = relays.isTunnelled(remote.cluster) ? nextNamespaceOf(this.#parts, homeNamespace) : undefined;
    if (!there || inUse.has(there) || !remote.cache.relays.of(homeNamespace, there).some(isLive))
      return void this.#idleSinceMs.delete(homeNamespace);
    const sinceMs = this.#idleSinceMs.get(homeNamespace) ?? clock.nowMs();
    this.#idleSinceMs.set(homeNamespace, sinceMs);
    return clock.nowMs() < sinceMs + LINGER_MS ? there : undefined;
  }

  async #keepParts(
    homeNamespace: string,
    inUse: Map<string, Pod[]>,
    kept: Set<string>,
  ): Promise<RelayRefusal | undefined> {
    const { home, remote } = this.#parts;
    const owner = { homeId: home.id, homeNamespace, isRelay: true };
    const places = Array.from(kept, (there) => ({
      place: placeOf(this.#parts, homeNamespace, there),
      address: inUse.get(there)?.map(resolverOf).find(Boolean),
    }));
    const services = places.map(({ place, address }) => relays.resolverService(place, address));
    const [refusal] = (await converge(this.#parts, remote.cache.services, owner, services)).values();
    const budgets = places.flatMap(({ place, address }) => (address ? relays.relayBudget(place) : []));
    if (!remote.connection.isDenied(DisruptionBudgets))
      await converge(this.#parts, remote.cache.disruptionBudgets, owner, budgets);
    return refusal === undefined ? undefined : { message: `the remote refuses the relay's Service: ${refusal}` };
  }

  /** It takes one step, whose change to the cache brings the key round again. An outdated relay goes once another is ready. */
  async #keepRelays(place: relays.RelayPlace): Promise<RelayRefusal | undefined> {
    const { home, remote, tunnel } = this.#parts;
    const revision = relays.relayRevisionOf(remote.cluster, tunnel);
    const isTrial = place.homeNamespace === home.namespace;
    const live = remote.cache.relays.of(place.homeNamespace, place.namespace).filter(isLive);
    const current = live
      .filter((relay) => isOfRevision(relay, revision))
      .sort((first, second) => Number(isHealthy(second)) - Number(isHealthy(first)));
    const outdated = live.filter(
      (relay) => !current.includes(relay) && (isTrial || !isHealthy(relay) || current.some(isHealthy)),
    );
    for (const relay of [...outdated, ...current.slice(isTrial ? 1 : RELAYS_WANTED)])
      await this.#delete(relay, isTrial ? 0 : undefined);

    const wantsSpare =
      !isTrial &&
      !hasFewPlaces(remote, place) &&
      current.length < RELAYS_WANTED &&
      current.every(isHealthy) &&
      isTunnelUp(home, remote, place);
    if (current.length > 0 && !wantsSpare) return undefined;
    const refusal = await this.#create(place, isTrial || live.some(isHealthy));
    return live.length > 0 ? undefined : refusal;
  }

  async #create(place: relays.RelayPlace, isSpare: boolean): Promise<RelayRefusal | undefined> {
    const { home, remote, remoteClient, scheduler, tunnel, clock } = this.#parts;
    const { cluster, cache } = remote;
    const recent = this.#createdMs.get(place.homeNamespace)?.filter((atMs) => atMs > clock.nowMs() - RECHECK_MS) ?? [];
    if (recent.length >= MOST_CREATED_IN_A_ROW) return undefined;
    const room = scheduler.reserveRelay(remote, place, isSpare);
    if ('reason' in room) return { message: room.message.replace(/ \(most: [^)]*\)/g, ''), isForRoom: true };
    const outline = relays.relayForPlacement(place, cluster, home.policyOf(place.homeNamespace)?.spec, {
      quotas: cache.quotas.inNamespace(place.namespace),
      ranges: cache.limitRanges.inNamespace(place.namespace),
    });
    const pod = relays.relayPod(outline, cluster, tunnel, cache.namespaceNamed(place.namespace));
    const node = cache.nodes.get(room.nodeName ?? '');
    cache.pods.assume(await remoteClient().create(Pods, node ? withNodeHint(pod, node.name, cache.inventory) : pod));
    this.#createdMs.set(place.homeNamespace, [...recent, clock.nowMs()]);
    return undefined;
  }
}
