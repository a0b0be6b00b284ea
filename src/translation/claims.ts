// Which of a pod's claims Spillway provisions, and how far each has got.
import { PROVISIONER, remoteNameOf } from '../api/names.ts';
import { controllerOf, keyOf, namespaceOf, timeMs, uidOf } from '../api/objects.ts';
import type { Claim, PersistentVolume, Pod, StorageClass, Volume } from '../api/objects.ts';
import {
  SELECTED_NODE_ANNOTATION,
  volumeNameFor,
  volumeRecordOf,
  whyUnprovisionable,
  type VolumeRecord,
} from './volumes.ts';

/** Home's storage objects. */
export interface Storage {
  claim(key: string): Claim | undefined;
  volume(name: string): PersistentVolume | undefined;
  classes(): Iterable<StorageClass>;
}

/** A claim whose data is on a remote, or will be. */
export interface RemoteClaim {
  /** The claim at home. For an ephemeral volume whose claim does not exist yet, it is the template. */
  claim: Claim;
  /** It is set until the claim has been provisioned. */
  storageClass?: StorageClass;
  /** It is set once the claim has been provisioned. */
  record?: VolumeRecord;
  /** The remote that holds the claim, or whose virtual node has been selected for it. */
  remote?: string;
  isBound: boolean;
  /** Why no pod can use it. */
  problem?: string;
}

export type MountedClaim = RemoteClaim & { volume: string };

export const classNameOf = ({ metadata, spec }: Claim): string | undefined =>
  metadata.annotations?.['volume.beta.kubernetes.io/storage-class'] ?? spec?.storageClassName;

/** The named class or, if no name is given, the default one. Of several defaults, Kubernetes takes the newest. */
export function classAmong(classes: Iterable<StorageClass>, name: string | undefined): StorageClass | undefined {
  if (name !== undefined) return [...classes].find(({ metadata }) => metadata.name === name);
  const isDefault = ({ metadata: { annotations = {} } }: StorageClass) =>
    ['storageclass', 'storageclass.beta'].some(
      (prefix) => annotations[`${prefix}.kubernetes.io/is-default-class`] === 'true',
    );
  const createdMs = ({ metadata }: StorageClass) => timeMs(metadata.creationTimestamp) || 0;
  return [...classes].filter(isDefault).sort((first, second) => createdMs(second) - createdMs(first))[0];
}

/** The claim's state, if it is one of Spillway's. */
export function asRemoteClaim(claim: Claim, storage: Storage): RemoteClaim | undefined {
  const { metadata, spec, status } = claim;
  const volume = storage.volume(spec?.volumeName || volumeNameFor(uidOf(claim)));
  const record = volume && volumeRecordOf(volume);
  const deleting = metadata.deletionTimestamp && 'it is being deleted';
  // Anyone can name a volume in a claim, so it counts only if the volume names the claim too.
  if (record && metadata.uid && volume.spec?.claimRef?.uid === metadata.uid)
    return { claim, record, remote: record.remote, isBound: status?.phase === 'Bound', problem: deleting };
  const storageClass = classAmong(storage.classes(), classNameOf(claim));
  if (spec?.volumeName) {
    const isOurs = volume ? !!record : storageClass?.provisioner === PROVISIONER;
    return isOurs ? { claim, isBound: false, problem: `it is not bound to its volume ${spec.volumeName}` } : undefined;
  }
  if (storageClass?.provisioner !== PROVISIONER) return undefined;
  const remote = remoteNameOf(metadata.annotations?.[SELECTED_NODE_ANNOTATION]);
  return { claim, storageClass, remote, isBound: false, problem: deleting ?? whyUnprovisionable(claim, storageClass) };
}

/** The key of the claim behind a pod's volume, if it has one. */
export function claimKeyOf(pod: Pod, { name, persistentVolumeClaim, ephemeral }: Volume): string | undefined {
  const claimName = ephemeral ? `${pod.metadata.name}-${name}` : persistentVolumeClaim?.claimName;
  return claimName && keyOf({ namespace: namespaceOf(pod), name: claimName });
}

function ephemeralClaimOf(
  pod: Pod,
  volume: Volume,
  found: Claim | undefined,
  storage: Storage,
): RemoteClaim | undefined {
  if (found && controllerOf(found)?.uid === uidOf(pod)) return asRemoteClaim(found, storage);
  // A claim of that name may be left over from an earlier pod. Kubernetes makes this pod's own once it has gone.
  const metadata = { name: `${pod.metadata.name}-${volume.name}`, namespace: namespaceOf(pod) };
  return asRemoteClaim({ metadata, spec: volume.ephemeral?.volumeClaimTemplate?.spec }, storage);
}

/** The pod's claims that are Spillway's. */
export function remoteClaimsOf(pod: Pod, storage: Storage): MountedClaim[] {
  const mounted: MountedClaim[] = [];
  for (const volume of pod.spec.volumes ?? []) {
    const key = claimKeyOf(pod, volume);
    if (key === undefined) continue;
    const found = storage.claim(key);
    const state = volume.ephemeral
      ? ephemeralClaimOf(pod, volume, found, storage)
      : found && asRemoteClaim(found, storage);
    if (state) mounted.push({ ...state, volume: volume.name });
  }
  return mounted;
}
