// What a pod's claims ask of one remote and of its nodes, by the rules of kube-scheduler's volume plugins.
import { HOME_LABEL } from '../api/names.ts';
import { keyOf, namespaceOf, uidOf, type Claim, type NodeSelectorTerm, type StorageClass } from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { termForNode } from '../matching/node-affinity.ts';
import { classAmong, classNameOf, type MountedClaim } from '../translation/claims.ts';
import { remoteClaimName } from '../translation/defaults.ts';
import { isForeign } from '../translation/remote-namespace.ts';
import { takeOverCommand } from '../translation/heartbeats.ts';
import { adoptCommand, describeUnowned, type UnownedData } from '../translation/unowned-claims.ts';
import {
  bytesOf,
  provisionedNameFor,
  remoteClaimKeyOf,
  remoteClassOf,
  requestOf,
  SELECTED_NODE_ANNOTATION,
  type VolumeRecord,
} from '../translation/volumes.ts';
import type { Eligibility } from './eligibility.ts';
import type { Budget } from './filters/budget.ts';
import type { NewClaim, VolumeNeeds } from './inventory/pod-info.ts';
import type { Reason, Unschedulable } from './reasons.ts';

/** What is known of the storage on one remote. */
export interface RemoteStorage {
  /** Whether the credential may read claims. If it may not, nothing is known. */
  readonly seesClaims: boolean;
  /** Whether it may read StorageClasses and PersistentVolumes too, which a credential for one namespace never can. */
  readonly seesVolumes: boolean;
  claim(key: string): Claim | undefined;
  claimsIn(namespace: string): Claim[];
  classes(): Iterable<StorageClass>;
  /** The node affinity of a PersistentVolume, if it has any. */
  termsOf(volume: string): NodeSelectorTerm[] | undefined;
  /** How many bytes the ephemeral volumes of the namespace's finished pods still hold, within that budget. */
  heldByFinishedPods(homeNamespace: string, budget: Budget): bigint;
  /** The volumes that Spillway has provisioned, on every remote. */
  provisioned(): Iterable<VolumeRecord>;
  /** The claims that pods have reserved or a remote has been asked for, and that are not provisioned yet, on every remote. */
  reservedClaims(): Iterable<NewClaim>;
  /** A namesake's data, on any remote, that the home claim has to wait for instead of being provisioned on this one. */
  unownedDataFor(claim: Claim): UnownedData | undefined;
}

interface Site {
  homeId: string;
  cluster: RemoteCluster;
  namespace: string;
  storage: RemoteStorage;
}

const refusing = (message: string, reason: Reason = 'volume'): Unschedulable => ({ reason, message });

function addClassTopology(needs: VolumeNeeds, claim: string, storageClass: StorageClass | undefined): void {
  const terms = storageClass?.allowedTopologies?.map(({ matchLabelExpressions }) => ({
    matchExpressions: matchLabelExpressions?.map(({ key, values }) => ({ key, operator: 'In', values })),
  }));
  if (terms?.length) needs.topologies.push({ rule: 'allowedTopologies', claim, terms });
}

/** Adds what a claim that exists on the remote asks for. `name` is its name at home. */
function addExisting(needs: VolumeNeeds, name: string, claim: Claim, { storage }: Site): Unschedulable | undefined {
  const { metadata, spec, status } = claim;
  const subject = `the remote claim ${keyOf(metadata)}`;
  if (metadata.deletionTimestamp) return refusing(`${subject} is being deleted`);
  if (status?.phase === 'Lost') return refusing(`${subject} has lost its volume: ask the remote's admin to restore it`);
  if (spec?.accessModes?.includes('ReadWriteOncePod')) needs.exclusive.push(metadata.name);
  if (!storage.seesVolumes) return undefined;
  if (spec?.volumeName && status?.phase === 'Bound') {
    const terms = storage.termsOf(spec.volumeName);
    if (terms) needs.topologies.push({ rule: 'volumeNode', claim: name, terms });
    return undefined;
  }
  const storageClass = classAmong(storage.classes(), classNameOf(claim) ?? '');
  if (spec?.volumeName || storageClass?.volumeBindingMode !== 'WaitForFirstConsumer')
    return refusing(`${subject} is not bound yet, and the pod starts once the remote has bound it`);
  addClassTopology(needs, name, storageClass);
  const node = metadata.annotations?.[SELECTED_NODE_ANNOTATION];
  const terms = [termForNode(node ?? '')];
  if (node) needs.topologies.push({ rule: 'volumeNode', claim: name, terms });
  return undefined;
}

function addProvisioned(needs: VolumeNeeds, name: string, record: VolumeRecord, site: Site): Unschedulable | undefined {
  const { homeId, cluster, namespace, storage } = site;
  const key = remoteClaimKeyOf(record);
  const lost = (cause: string) =>
    refusing(
      `the volume of the claim ${name} is lost, because ${cause}. If it has been restored from a backup, an admin has to run "${adoptCommand(record.homeNamespace, name)}". To start with an empty one, delete the claim and the pod`,
      'volumeLost',
    );
  const claim = storage.claim(key);
  if (claim && uidOf(claim) === record.remoteClaimUid && isForeign(claim, homeId))
    return refusing(
      `the data of the claim ${name} belongs to another home. If that one is gone, an admin has to run "${takeOverCommand(cluster.metadata.name, claim.metadata.labels?.[HOME_LABEL] ?? '')}"`,
      'unownedData',
    );
  if (record.remoteNamespace !== namespace)
    return refusing(
      `the claim ${name} is in the remote namespace ${record.remoteNamespace}, but the policy names ${namespace}: create the policy again as it was`,
    );
  // The claim's UID is the proof. A remote's identity changes if its credential is given another scope.
  if (claim && uidOf(claim) === record.remoteClaimUid && !claim.metadata.deletionTimestamp)
    return addExisting(needs, name, claim, site);
  const isSameCluster = record.clusterId === cluster.status?.clusterId;
  return lost(
    isSameCluster
      ? `the remote claim ${key} has been deleted`
      : 'the remote is no longer the cluster that it was made on',
  );
}

/** The remote of each claim that is about to be provisioned on another one than this, by the claim's key. */
function reservedElsewhere({ cluster, storage }: Site): Map<string, string> {
  const remotes = new Map<string, string>();
  for (const { key, remote } of storage.reservedClaims())
    if (remote !== cluster.metadata.name) remotes.set(key, remote);
  return remotes;
}

function addNew(
  needs: VolumeNeeds,
  { claim, storageClass, isEphemeral }: MountedClaim & { isEphemeral: boolean },
  site: Site,
  elsewhere: Map<string, string>,
): Unschedulable | undefined {
  const { cluster, namespace, storage } = site;
  const { name } = claim.metadata;
  const [key, remote] = [keyOf(claim.metadata), cluster.metadata.name];
  const unowned = isEphemeral ? undefined : storage.unownedDataFor(claim);
  if (unowned) return refusing(describeUnowned(claim, unowned), 'unownedData');
  const other = elsewhere.get(key);
  if (other) return refusing(`the claim ${name} is about to be provisioned on ${other}`);

  const asked = storageClass && remoteClassOf(storageClass);
  const there = storage.seesVolumes ? classAmong(storage.classes(), asked) : undefined;
  if (storage.seesVolumes && !there) {
    const lacking = asked ? `no StorageClass ${asked}` : 'no default StorageClass';
    return refusing(
      `the remote has ${lacking} for the claim ${name}: create one there, or use a class at home whose storageClassName parameter names one that it has`,
      'storageClass',
    );
  }
  addClassTopology(needs, name, there);
  if (claim.metadata.uid && claim.spec?.accessModes?.includes('ReadWriteOncePod'))
    needs.exclusive.push(provisionedNameFor(claim));
  needs.newClaims.push({
    key,
    remote,
    remoteKey: `${namespace}/${provisionedNameFor(claim)}`,
    homeNamespace: namespaceOf(claim),
    className: there?.metadata.name ?? asked,
    bytes: bytesOf(requestOf(claim)),
    isTemplate: !claim.metadata.uid,
  });
  return undefined;
}

function addMapped(needs: VolumeNeeds, name: string, remoteName: string, site: Site): Unschedulable | undefined {
  const { namespace, storage } = site;
  if (!storage.seesClaims) return undefined;
  const claim = storage.claim(`${namespace}/${remoteName}`);
  if (claim) return addExisting(needs, name, claim, site);
  return refusing(
    `persistentvolumeclaim "${remoteName}" not found in the remote namespace ${namespace}: create it there, since the policy maps the claim ${name} to it`,
  );
}

/** What the pod's claims ask of the remote's nodes, or why that remote cannot serve them. It is undefined for a pod with none. */
export function volumeNeedsOn(
  { pod, policy, claims = [] }: Eligibility,
  site: Site,
): VolumeNeeds | Unschedulable | undefined {
  const volumes = pod.spec.volumes?.filter((volume) => volume.persistentVolumeClaim ?? volume.ephemeral);
  if (!volumes?.length || !policy) return undefined;
  const { cluster, storage } = site;
  const { name: remote } = cluster.metadata;
  if (claims.length > 0 && !(storage.seesClaims && (storage.seesVolumes || cluster.spec.namespace)))
    return refusing(`the credential may not manage volumes there: run "spillway remote add ${remote}" again`);

  const needs: VolumeNeeds = { claimNames: new Map(), topologies: [], exclusive: [], newClaims: [] };
  let elsewhere: Map<string, string> | undefined;
  for (const { name: volume, ephemeral, persistentVolumeClaim: { claimName = '' } = {} } of volumes) {
    const mounted = claims.find((each) => each.volume === volume);
    const { claim, record } = mounted ?? {};
    const remoteName =
      record?.remoteClaim ?? (claim ? provisionedNameFor(claim) : remoteClaimName(claimName, policy.spec, remote));
    needs.claimNames.set(volume, remoteName ?? claimName);
    let refusal: Unschedulable | undefined;
    if (!mounted) refusal = addMapped(needs, claimName, remoteName ?? claimName, site);
    else if (record) refusal = addProvisioned(needs, mounted.claim.metadata.name, record, site);
    else
      refusal = addNew(needs, { ...mounted, isEphemeral: !!ephemeral }, site, (elsewhere ??= reservedElsewhere(site)));
    if (refusal) return refusal;
  }
  return needs;
}
