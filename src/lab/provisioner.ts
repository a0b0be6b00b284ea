// A small provisioner of host-path volumes, which stands for a cluster's own.
import { HOSTNAME_LABEL } from '../api/names.ts';
import { keyOf, uidOf, type Claim, type StorageClass } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { systemClock } from '../kube/clock.ts';
import { ignoring } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { Claims, Nodes, PersistentVolumes, StorageClasses } from '../kube/kinds.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import type { Logger } from '../telemetry/logger.ts';
import { bytesOf, PROVISIONED_BY_ANNOTATION, requestOf, SELECTED_NODE_ANNOTATION } from '../translation/volumes.ts';

const LAB_PROVISIONER = 'lab.spillway.dev/host-path';
const PROVISIONER_LABEL = 'lab.spillway.dev/provisioned';

/** It is not the default class, so a claim that names none stays without one. */
export const HOST_PATH_CLASS: StorageClass = {
  metadata: { name: 'host-path' },
  provisioner: LAB_PROVISIONER,
  volumeBindingMode: 'WaitForFirstConsumer',
  allowVolumeExpansion: true,
};

async function provision(
  client: KubeClient,
  claim: Claim,
  nodeName: string,
  storageClass: StorageClass,
): Promise<void> {
  const key = storageClass.parameters?.topologyKey ?? HOSTNAME_LABEL;
  const domain = (await client.get(Nodes, { name: nodeName }))?.metadata.labels?.[key];
  const name = `pvc-${uidOf(claim)}`;
  const { namespace, name: claimName, uid } = claim.metadata;
  const terms = [{ matchExpressions: [{ key, operator: 'In', values: [domain ?? ''] }] }];
  const volume = {
    metadata: {
      name,
      labels: { [PROVISIONER_LABEL]: 'true' },
      annotations: { [PROVISIONED_BY_ANNOTATION]: LAB_PROVISIONER },
    },
    spec: {
      accessModes: claim.spec?.accessModes,
      capacity: claim.spec?.resources?.requests,
      storageClassName: storageClass.metadata.name,
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
      claimRef: { namespace, name: claimName, uid },
      nodeAffinity: domain === undefined ? undefined : { required: { nodeSelectorTerms: terms } },
      hostPath: { path: `/var/lib/lab-volumes/${name}`, type: 'DirectoryOrCreate' },
    },
  };
  await client.create(PersistentVolumes, volume).catch(ignoring(409));
}

/** Provisions, expands and deletes the volumes of one cluster, until the signal aborts. */
export async function runHostPathProvisioner(client: KubeClient, log: Logger, signal: AbortSignal): Promise<void> {
  const claims = new Informer(Claims, { log });
  const volumes = new Informer(PersistentVolumes, { log, labelSelector: PROVISIONER_LABEL });

  async function reconcileClaim(key: string): Promise<void> {
    const claim = claims.get(key);
    const { storageClassName, volumeName } = claim?.spec ?? {};
    const node = claim?.metadata.annotations?.[SELECTED_NODE_ANNOTATION];
    if (!claim || !node || !storageClassName) return;
    if (!volumeName) {
      const storageClass = await client.get(StorageClasses, { name: storageClassName });
      if (storageClass?.provisioner === LAB_PROVISIONER) await provision(client, claim, node, storageClass);
    } else if (
      volumes.get(volumeName) &&
      bytesOf(requestOf(claim)) > bytesOf(claim.status?.capacity?.storage ?? requestOf(claim))
    ) {
      const capacity = claim.spec?.resources?.requests;
      await client.patch(PersistentVolumes, { name: volumeName }, { spec: { capacity } });
      await client.patch(Claims, claim.metadata, { status: { capacity } }, { subresource: 'status' });
    }
  }

  async function reconcileVolume(name: string): Promise<void> {
    const volume = volumes.get(name);
    if (volume?.status?.phase === 'Released' && volume.spec?.persistentVolumeReclaimPolicy === 'Delete')
      await client.delete(PersistentVolumes, volume.metadata);
  }

  const claimQueue = new WorkQueue({ clock: systemClock, log, reconcile: reconcileClaim, maxRetryMs: 2000 });
  const volumeQueue = new WorkQueue({ clock: systemClock, log, reconcile: reconcileVolume, maxRetryMs: 2000 });
  claims.changes.on((claim) => claim && claimQueue.add(keyOf(claim.metadata)));
  volumes.changes.on((_, __, name) => volumeQueue.add(name));
  await Promise.all([
    claims.run(client, signal),
    volumes.run(client, signal),
    claimQueue.run(signal),
    volumeQueue.run(signal),
  ]);
}
