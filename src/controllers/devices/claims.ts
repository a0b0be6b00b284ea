import type { ResourceClaim } from '../../api/devices.ts';
import { isFinished, keyOf, namespaceOf, type Pod } from '../../api/objects.ts';
import type { Copy } from '../../cache/copies.ts';
import { policyAt } from '../../cache/home-cache.ts';
import { describeAwaited } from '../../cache/home-devices.ts';
import { watchRemote } from '../../cache/remote.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { hasCode } from '../../kube/errors.ts';
import { ResourceClaims } from '../../kube/kinds.ts';
import type { Eligibility } from '../../placement/eligibility.ts';
import { claimKeysOf, remoteDeviceClaimFor, remoteNameOfClaim } from '../../translation/device-claims.ts';
import { isDamaged } from '../../translation/originals.ts';
import { creatorOf, ownerOf } from '../../translation/remote-namespace.ts';
import { ownersAmong, type MirrorParts } from '../mirroring.ts';
import { createStrictly } from '../pods/creation.ts';

const DELETIONS_AT_ONCE = 16;

const usesClaims = (pod: Pod | undefined): pod is Pod => !!pod?.spec.resourceClaims?.length && !isFinished(pod);

/** Makes the ResourceClaims of the copies on one remote, and deletes each when its last pod has ended. */
export class RemoteDeviceClaims {
  /** Its keys are home namespaces. */
  readonly controller: Controller;
  readonly #parts: MirrorParts;
  /** The UIDs of the claims whose deletion has been asked for. The cache shows each until its watch has caught up. */
  readonly #deleted = new Set<string | undefined>();

  constructor(parts: MirrorParts) {
    this.#parts = parts;
    const { home, remote } = parts;
    const { claims } = remote.cache.devices;
    this.controller = {
      name: 'device-claims',
      remote: remote.name,
      watches: [
        watch(claims, (next, previous) => {
          if (next?.metadata.uid !== previous?.metadata.uid) this.#deleted.delete(previous?.metadata.uid);
          return !(next && previous) && ownersAmong([next ?? previous], home.id);
        }),
        watch(home.podsByUid, (pod, previous) => usesClaims(previous) && !usesClaims(pod) && namespaceOf(previous)),
        watch(
          remote.cache.copies,
          (copy, previous) =>
            usesClaims(copy?.pod) !== usesClaims(previous?.pod) && (copy ?? previous)?.homeRef.namespace,
        ),
        ...watchRemote(home, remote, () => [
          ...ownersAmong(claims.values(), home.id),
          ...remote.cache.copies.all().flatMap(({ pod, homeRef }) => (usesClaims(pod) ? homeRef.namespace : [])),
        ]),
      ],
      objectOf: (namespace) => policyAt(home, namespace),
      reconcile: (namespace) => this.#reconcile(namespace),
    };
  }

  /** Creates the claims that the pod's copy will name, or says what the pod has to wait for. */
  async provide({ pod, deviceClaims = [] }: Eligibility, namespace: string): Promise<string | undefined> {
    const { home, remote, remoteClient } = this.#parts;
    const { claims } = remote.cache.devices;
    // Until then, home's ResourceQuotas have not had their say.
    const awaited = deviceClaims.find(({ isAwaited }) => isAwaited);
    if (awaited) return describeAwaited(awaited.name);
    for (const each of deviceClaims) {
      const claim = remoteDeviceClaimFor(each, pod, { homeId: home.id, remote: remote.name, namespace });
      const existing = claims.get(keyOf(claim.metadata));
      if (existing && (existing.metadata.deletionTimestamp || this.#deleted.has(existing.metadata.uid)))
        return `the remote's ResourceClaim ${claim.metadata.name} is being deleted, and will then be made again`;
      if (existing) continue;
      try {
        claims.assume(await createStrictly(remoteClient(), ResourceClaims, claim));
      } catch (error) {
        // Another pod that shares the claim has made it.
        if (!hasCode(error, 409)) throw error;
      }
    }
    return undefined;
  }

  async #reconcile(homeNamespace: string): Promise<void> {
    const { remote } = this.#parts;
    if (remote.connection.unavailable || remote.connection.isDenied(ResourceClaims)) return;
    const copies = remote.cache.copies
      .all()
      .filter(({ pod, homeRef }) => homeRef.namespace === homeNamespace && usesClaims(pod));
    // Each deletion brings the key round again, for the rest.
    const unused = this.#unusedIn(homeNamespace, copies).slice(0, DELETIONS_AT_ONCE);
    await Promise.all(unused.map((claim) => this.#delete(claim)));
    for (const copy of copies) await this.#restoreClaimsOf(copy);
  }

  #unusedIn(homeNamespace: string, copies: Copy[]): ResourceClaim[] {
    const { home, remote } = this.#parts;
    const { cache, name } = remote;
    const ours = [...cache.devices.claims.values()].filter(
      (claim) =>
        ownerOf(claim, home.id) === homeNamespace &&
        creatorOf(claim) === name &&
        cache.owns(homeNamespace, namespaceOf(claim)) &&
        !claim.metadata.deletionTimestamp &&
        !this.#deleted.has(claim.metadata.uid),
    );
    if (ours.length === 0) return [];
    const keysInUse = new Set(copies.flatMap(({ pod }) => claimKeysOf(pod)));
    const namesInUse = new Set(
      home
        .podsOn(name, homeNamespace)
        .filter(usesClaims)
        .flatMap((pod) => home.devices.claimsOf(pod)?.map((claim) => remoteNameOfClaim(claim, pod)) ?? []),
    );
    return ours.filter(({ metadata }) => !keysInUse.has(keyOf(metadata)) && !namesInUse.has(metadata.name));
  }

  async #delete({ metadata }: ResourceClaim): Promise<void> {
    this.#deleted.add(metadata.uid);
    try {
      await this.#parts.remoteClient().delete(ResourceClaims, metadata);
    } catch (error) {
      this.#deleted.delete(metadata.uid);
      throw error;
    }
  }

  /** A copy would wait for ever for a claim that was deleted before it had a node. */
  async #restoreClaimsOf({ pod: copy, homeUid }: Copy): Promise<void> {
    const { home, remote } = this.#parts;
    const pod = home.podsByUid.get(homeUid);
    if (copy.spec.nodeName || !usesClaims(pod) || isDamaged(pod)) return;
    if (claimKeysOf(copy).every((key) => remote.cache.devices.claims.get(key))) return;
    const eligibility = home.eligibilityOf(pod);
    if (!eligibility.deviceClaims?.some(({ problem }) => problem)) await this.provide(eligibility, namespaceOf(copy));
  }
}
