// A home claim of one of Spillway's classes becomes a claim on a remote, and a PersistentVolume at home that stands for it.
import { z } from 'zod';
import { perObject } from '../api/memo.ts';
import {
  CLUSTER_LABEL,
  digestOf,
  GROUP,
  HOME_UID_ANNOTATION,
  PROVISIONAL_ANNOTATION,
  PROVISIONER,
  REQUESTED_ANNOTATION,
  shortened,
} from '../api/names.ts';
import { namespaceOf, uidOf, type Claim, type PersistentVolume, type StorageClass } from '../api/objects.ts';
import { isAmount, MAX_UNITS, parseNanos, toUnits } from '../api/quantity.ts';
import type { Place } from './mirrored.ts';
import { ownerLabels } from './remote-namespace.ts';

/** No such driver runs. A CSI source is used because it holds free attributes, and cannot be changed afterwards. */
const DRIVER = 'remote.spillway.dev';
export const PROVISIONED_BY_ANNOTATION = 'pv.kubernetes.io/provisioned-by';
export const SELECTED_NODE_ANNOTATION = 'volume.kubernetes.io/selected-node';
const CLASS_PARAMETER = 'storageClassName';

/** Stored volumes hold these attributes, so fields may only be added. */
const attributesSchema = z.object({
  remote: z.string(),
  clusterId: z.string(),
  remoteNamespace: z.string(),
  remoteClaim: z.string(),
  remoteClaimUid: z.string(),
  homeNamespace: z.string(),
  homeClaimUid: z.string(),
});

/** On a PersistentVolume, whose attributes cannot change: those of the remote claim that it has adopted since, as JSON. */
export const ADOPTED_ANNOTATION = `${GROUP}/adopted`;
const whereaboutsSchema = attributesSchema.pick({
  clusterId: true,
  remoteNamespace: true,
  remoteClaim: true,
  remoteClaimUid: true,
});

export const whereaboutsOf = (remoteClaim: Claim, clusterId: string): z.infer<typeof whereaboutsSchema> => ({
  clusterId,
  remoteNamespace: namespaceOf(remoteClaim),
  remoteClaim: remoteClaim.metadata.name,
  remoteClaimUid: uidOf(remoteClaim),
});

/** If the annotation cannot be read, the volume reads lost again, and can be adopted again. */
function adoptedIn(text: string | undefined): z.infer<typeof whereaboutsSchema> | undefined {
  try {
    return text === undefined ? undefined : whereaboutsSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** Where a volume's data is. Only admins can write a PersistentVolume, so this is evidence. */
export type VolumeRecord = z.infer<typeof attributesSchema> & {
  /** What the remote has been asked for, which is what counts against budgets. */
  bytes: bigint;
};

/** A size that cannot be read counts as more than any budget or quota holds, and never as nothing. */
export function bytesOf(quantity: string | undefined): bigint {
  if (quantity === undefined) return 0n;
  return isAmount(quantity) ? toUnits('storage', parseNanos(quantity)) : MAX_UNITS;
}

export const requestOf = ({ spec }: Claim): string | undefined => spec?.resources?.requests?.storage;

export const volumeRecordOf = perObject(({ metadata, spec }: PersistentVolume): VolumeRecord | undefined => {
  const attributes =
    spec?.csi?.driver === DRIVER ? attributesSchema.safeParse(spec.csi.volumeAttributes).data : undefined;
  const requested = metadata.annotations?.[REQUESTED_ANNOTATION] ?? spec?.capacity?.storage;
  const adopted = adoptedIn(metadata.annotations?.[ADOPTED_ANNOTATION]);
  return attributes && { ...attributes, ...adopted, bytes: bytesOf(requested) };
});

export const remoteClaimKeyOf = ({ remoteNamespace, remoteClaim }: VolumeRecord): string =>
  `${remoteNamespace}/${remoteClaim}`;

export const volumeNameFor = (homeClaimUid: string): string => `pvc-${homeClaimUid}`;

/** The name of the volume at home that a remote claim says it belongs to. Only that volume's record can confirm it. */
export const volumeNamedBy = (remoteClaim: Claim | undefined): string =>
  volumeNameFor(remoteClaim?.metadata.annotations?.[HOME_UID_ANNOTATION] ?? '');

/** The part of a remote claim's name that comes from its home claim's. */
export const stemOf = (homeClaimName: string): string => shortened(homeClaimName, 200);

/** The name depends on the claim's UID, so a later claim of the same name gets this one's data only by adoption. */
export const provisionedNameFor = (claim: Claim): string =>
  `${stemOf(claim.metadata.name)}-${digestOf(uidOf(claim)).slice(0, 10)}`;

/** The class to ask for on the remote. Without one, the remote's default class is used. */
export const remoteClassOf = ({ parameters }: StorageClass): string | undefined =>
  parameters?.[CLASS_PARAMETER] || undefined;

/** What the claim or its class asks for that cannot be honoured. */
export function whyUnprovisionable({ spec }: Claim, storageClass: StorageClass): string | undefined {
  const fields = ['dataSource', 'dataSourceRef', 'selector', 'volumeAttributesClassName'] as const;
  const field = fields.find((name) => spec?.[name]);
  if (field) return `its spec.${field} cannot be honoured on a remote: create it again without that field`;
  if (!isAmount(spec?.resources?.requests?.storage ?? '0'))
    return 'its size cannot be read: create it again with one such as 10Gi';
  const { metadata, volumeBindingMode, parameters = {}, mountOptions } = storageClass;
  const ofClass = `its StorageClass ${metadata.name}`;
  if (volumeBindingMode !== 'WaitForFirstConsumer')
    return `${ofClass} needs volumeBindingMode: WaitForFirstConsumer, since the claim's first pod decides the remote`;
  if (mountOptions?.length)
    return `${ofClass} has mountOptions, which cannot be honoured: set them in the remote's class`;
  const unknown = Object.keys(parameters).find((name) => name !== CLASS_PARAMETER);
  return unknown && `${ofClass} has the unknown parameter ${unknown}: the only one is ${CLASS_PARAMETER}`;
}

export function remoteClaimFor(claim: Claim, { homeId, remote, namespace }: Place, storageClassName?: string): Claim {
  const { accessModes, volumeMode, resources } = claim.spec ?? {};
  return {
    metadata: {
      name: provisionedNameFor(claim),
      namespace,
      labels: { ...ownerLabels(homeId, namespaceOf(claim)), [CLUSTER_LABEL]: remote },
      annotations: { [HOME_UID_ANNOTATION]: uidOf(claim), [PROVISIONAL_ANNOTATION]: claim.metadata.name },
    },
    spec: { accessModes, volumeMode, resources, storageClassName },
  };
}

/** No copy is sent that mounts a provisional remote claim, so such a claim holds no data. */
export const isProvisional = ({ metadata }: Claim): boolean =>
  metadata.annotations?.[PROVISIONAL_ANNOTATION] !== undefined;

/** The volume that binds the home claim, and keeps its later pods to that remote. */
export function volumeFor(
  claim: Claim,
  storageClass: StorageClass,
  remoteClaim: Claim,
  { remote, clusterId }: { remote: string; clusterId: string },
): PersistentVolume {
  const volumeAttributes: z.infer<typeof attributesSchema> = {
    remote,
    ...whereaboutsOf(remoteClaim, clusterId),
    homeNamespace: namespaceOf(claim),
    homeClaimUid: uidOf(claim),
  };
  const { name, namespace, uid } = claim.metadata;
  const storage = requestOf(claim) ?? '0';
  const onRemote = { matchExpressions: [{ key: CLUSTER_LABEL, operator: 'In', values: [remote] }] };
  return {
    metadata: {
      name: volumeNameFor(uidOf(claim)),
      labels: { [CLUSTER_LABEL]: remote },
      // With the first of these, Kubernetes leaves the volume's deletion to Spillway.
      annotations: { [PROVISIONED_BY_ANNOTATION]: PROVISIONER, [REQUESTED_ANNOTATION]: storage },
    },
    spec: {
      accessModes: claim.spec?.accessModes,
      volumeMode: claim.spec?.volumeMode,
      capacity: { storage },
      storageClassName: storageClass.metadata.name,
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy ?? 'Delete',
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid },
      nodeAffinity: { required: { nodeSelectorTerms: [onRemote] } },
      csi: { driver: DRIVER, volumeHandle: uidOf(remoteClaim), volumeAttributes },
    },
  };
}
