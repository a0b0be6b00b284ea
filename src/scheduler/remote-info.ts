import { perObject } from '../api/memo.ts';
import { virtualNodeName } from '../api/names.ts';
import { controllerOf, isFinished, namespaceOf, uidOf } from '../api/objects.ts';
import { fleetOf } from '../cache/fleet-pods.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { offerOf } from '../cache/offers.ts';
import { whyNoDevicesOn, type Remote } from '../cache/remote.ts';
import type { Remotes } from '../cache/remotes.ts';
import { tunnelProblemOf } from '../cache/tunnels.ts';
import { unownedDataOn } from '../cache/unowned-data.ts';
import { Claims, PersistentVolumes, StorageClasses } from '../kube/kinds.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { checkAcrossClusters } from '../placement/filters/across-clusters.ts';
import { checkHomeClaims } from '../placement/filters/home-claims.ts';
import { factsOf } from '../placement/inventory/node-facts.ts';
import type { Ledger } from '../placement/ledger.ts';
import { firstClaimant } from '../placement/one-namespace.ts';
import type { Unschedulable } from '../placement/reasons.ts';
import type { RemoteInfo } from '../placement/remote-info.ts';
import type { RemoteStorage } from '../placement/volumes.ts';
import { identityOf } from '../translation/cluster-labels.ts';
import { grantedLevelOf } from '../translation/grant.ts';
import { hasRoomForRelay } from './relay-room.ts';

const factsOnce = perObject(factsOf);

function storageOf(remote: Remote, home: HomeCache, ledger: Ledger, remotes: Remotes): RemoteStorage {
  const { storage, podsByUid } = home;
  const { cache, connection } = remote;
  return {
    get seesClaims() {
      return !connection.isDenied(Claims);
    },
    get seesVolumes() {
      return (
        !remote.cluster.spec.namespace &&
        !connection.isDenied(PersistentVolumes) &&
        !connection.isDenied(StorageClasses)
      );
    },
    claim: (key) => cache.claims.get(key),
    claimsIn: (namespace) => cache.claims.inNamespace(namespace),
    classes: () => cache.storageClasses.values(),
    termsOf: (volume) => cache.volumes.get(volume),
    heldByFinishedPods(homeNamespace, budget) {
      let bytes = 0n;
      for (const claim of storage.claims.inNamespace(homeNamespace)) {
        const owner = podsByUid.get(controllerOf(claim)?.uid ?? '');
        const record = owner && isFinished(owner) ? storage.provisioned.get(claim.spec?.volumeName ?? '') : undefined;
        if (record && budget.covers(record)) bytes += record.bytes;
      }
      return bytes;
    },
    provisioned: () => storage.provisioned.values(),
    unownedDataFor(claim) {
      const byName = [...remotes.values()].sort((one, other) => (one.name < other.name ? -1 : 1));
      return byName.map((each) => unownedDataOn(claim, remote.name, each, home)).find(Boolean);
    },
    *reservedClaims() {
      yield* storage.unrecorded.values();
      for (const [, { info }] of ledger.claiming())
        for (const claim of info.volumes?.newClaims ?? []) if (!storage.remoteClaim(claim.key)?.record) yield claim;
    },
  };
}

function checkAtHome(
  eligibility: Eligibility,
  { cluster }: Remote,
  home: HomeCache,
  ledger: Ledger,
): Unschedulable | undefined {
  const { pod, homeRefusal, isInGang } = eligibility;
  const node = identityOf(cluster);
  const fleet = fleetOf(home, (uid) => ledger.get(uid)?.cluster);
  // A pod in a file may come with its claims, and a command may not be allowed to read home's.
  const knowsClaims = home.storage.claims.synced && home.podsByUid.get(uidOf(pod)) !== undefined;
  const refusal = knowsClaims ? checkHomeClaims(eligibility, node, home.storage.view, fleet) : undefined;
  // The constraints of a remote-only pod, or of a gang, count the pods of one remote alone.
  if (refusal || homeRefusal || isInGang) return refusal;
  const usable = () => [...home.clusters.values()].filter((each) => !eligibility.refusalFor(each)).map(identityOf);
  return checkAcrossClusters(pod, node, fleet, usable);
}

/** The read-only view that `decide` has of a remote: its caches together with what has been reserved there. */
export function remoteInfoOf(
  remote: Remote,
  home: HomeCache,
  ledger: Ledger,
  refusalOf: RemoteInfo['refusalOf'],
  remotes: Remotes,
): RemoteInfo {
  const { name, cache, connection } = remote;
  const nodeName = virtualNodeName(name);
  return {
    homeId: home.id,
    inventory: cache.inventory,
    storage: storageOf(remote, home, ledger, remotes),
    get cluster() {
      return remote.cluster;
    },
    get unavailable() {
      return connection.unavailable;
    },
    get version() {
      return connection.version;
    },
    get dropped() {
      return connection.dropped;
    },
    get virtualNode() {
      const node = home.nodes.get(nodeName);
      return node && home.remoteOf(nodeName) === name ? factsOnce(node) : undefined;
    },
    get whyNoDevices() {
      return whyNoDevicesOn(remote);
    },
    isChargedFor: (claimKey) => ledger.isChargedFor(name, claimKey),
    get used() {
      return ledger.usedOn(name);
    },
    get grantedLevel() {
      return grantedLevelOf(cache.grant);
    },
    namespace: (namespace) => cache.namespaceNamed(namespace),
    lacksBindingIn: (namespace) => cache.lacksBindingIn(namespace),
    quotas: (namespace) => cache.quotas.inNamespace(namespace),
    limitRanges: (namespace) => cache.limitRanges.inNamespace(namespace),
    runtimeClass: (className) => cache.runtimeClasses.get(className),
    *podsIn(namespace) {
      for (const [, reservation] of ledger.on(name)) if (reservation.info.namespace === namespace) yield reservation;
    },
    podsOf: (controllerKey) => ledger.podsOf(name, controllerKey),
    usedBy: (homeNamespace) => ledger.usedBy(homeNamespace),
    usedHereBy: (homeNamespace) => ledger.usedBy(homeNamespace, name),
    sharedBudgetOf: (homeNamespace) => home.teams.sharedBudgetOf(homeNamespace, ledger),
    refusalOf,
    tunnelProblem: (place) => tunnelProblemOf(home, remote, place),
    hasRoomForRelay: (homeNamespace) => hasRoomForRelay(remote, homeNamespace, ledger),
    offerUnder: (policy) => offerOf(home, remote, policy),
    checkAtHome: (eligibility) => checkAtHome(eligibility, remote, home, ledger),
    // A namespace that has pods there keeps the remote, whatever the policies say by now.
    tenant() {
      for (const [, { homeNamespace, phase }] of ledger.on(name)) if (phase !== 'relay') return homeNamespace;
      const claimants = [...home.policies.values()].filter((policy) =>
        home.policyFor(namespaceOf(policy), remote.cluster),
      );
      return cache.copies.all()[0]?.homeRef.namespace ?? firstClaimant(claimants);
    },
  };
}
