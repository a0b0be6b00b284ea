// The controllers behind claims: ephemeral volumes, the binder, claim protection, and a provisioner that can resize.
import { Claims, PersistentVolumes, Pods, StorageClasses } from '../../../src/kube/kinds.ts';
import { amountOf, storageOf } from '../amounts.ts';
import { CLAIM_PROTECTION } from '../api-server/kind-rules.ts';
import { unlessRefused } from '../api-server/refusal.ts';
import { Grouping } from '../grouping.ts';
import { claimNameOf, claimNamesOf, isDeleted, withMetadata, withoutFinalizer, withSpec, withStatus } from '../pods.ts';
import { ownerReferenceTo } from './garbage-collector.ts';
import { SELECTED_NODE } from './volume-binding.ts';
import { reconciling } from './work-queue.ts';

export const DISK_DRIVER = 'disk.simulation.test';
/** The driver cannot grow a volume beyond this. */
const LARGEST_VOLUME = '16Ti';

function createEphemeralClaims({ server }, pod) {
  for (const volume of isDeleted(pod) ? [] : pod.spec.volumes) {
    if (!volume.ephemeral) continue;
    const metadata = {
      namespace: pod.metadata.namespace,
      name: claimNameOf(pod, volume),
      ownerReferences: [ownerReferenceTo(pod)],
    };
    unlessRefused(() => server.create(Claims, { metadata, spec: volume.ephemeral.volumeClaimTemplate.spec }));
  }
}

function provision(server, claim) {
  const { namespace, name, uid } = claim.metadata;
  const { accessModes, resources, storageClassName } = claim.spec;
  const spec = {
    accessModes,
    storageClassName,
    capacity: resources.requests,
    claimRef: { namespace, name, uid },
    csi: { driver: DISK_DRIVER, volumeHandle: uid },
    persistentVolumeReclaimPolicy: 'Delete',
  };
  unlessRefused(() => server.create(PersistentVolumes, { metadata: { name: `pvc-${uid}` }, spec }));
}

function bindOrRelease(server, volume) {
  const { claimRef, capacity, accessModes, csi } = volume.spec;
  const claim = server.latest(Claims, { metadata: claimRef });
  if (!claim && csi?.driver === DISK_DRIVER) return server.delete(PersistentVolumes, volume.metadata);
  server.setStatus(PersistentVolumes, volume, { phase: claim ? 'Bound' : 'Released' });
  if (!claim || claim.spec.volumeName) return undefined;
  const annotations = { ...claim.metadata.annotations, 'pv.kubernetes.io/bind-completed': 'yes' };
  const named = server.commit(
    Claims,
    withSpec(withMetadata(claim, { annotations }), { volumeName: volume.metadata.name }),
  );
  return server.commit(Claims, withStatus(named, { phase: 'Bound', capacity, accessModes }));
}

function resize(server, claim) {
  if (storageOf(claim) <= amountOf(claim.status.capacity.storage)) return;
  const { requests } = claim.spec.resources;
  const isFeasible = storageOf(claim) <= amountOf(LARGEST_VOLUME);
  server.setStatus(Claims, claim, {
    allocatedResources: requests,
    allocatedResourceStatuses: isFeasible ? undefined : { storage: 'ControllerResizeInfeasible' },
    capacity: isFeasible ? requests : claim.status.capacity,
  });
}

export function runStorageControllers(cluster) {
  const { server } = cluster;
  const users = new Grouping(
    server,
    Pods,
    (pod) =>
      pod.spec.volumes && pod.spec.nodeName && claimNamesOf(pod).map((name) => `${pod.metadata.namespace}/${name}`),
  );
  const syncPod = reconciling(cluster, Pods, 50, (pod) => createEphemeralClaims(cluster, pod));
  const syncVolume = reconciling(cluster, PersistentVolumes, 100, (volume) => bindOrRelease(server, volume));
  const syncClaim = reconciling(cluster, Claims, 300, (claim) => {
    const { namespace, name, annotations, finalizers } = claim.metadata;
    const isOurs = server.get(StorageClasses, { name: claim.spec.storageClassName })?.provisioner === DISK_DRIVER;
    if (isDeleted(claim) && !users.first(`${namespace}/${name}`)) {
      if (finalizers?.includes(CLAIM_PROTECTION)) server.commit(Claims, withoutFinalizer(claim, CLAIM_PROTECTION));
    } else if (isOurs && claim.status.phase === 'Bound') resize(server, claim);
    else if (isOurs && annotations?.[SELECTED_NODE]) provision(server, claim);
  });

  server.on(Pods, (pod, previous) => {
    const { metadata, spec } = pod ?? previous;
    if (!spec.volumes) return;
    if (!previous) syncPod(metadata);
    if (!pod) for (const name of claimNamesOf(previous)) syncClaim({ namespace: metadata.namespace, name });
  });
  server.on(Claims, (claim, previous) => {
    if (claim) syncClaim(claim.metadata);
    else syncVolume({ name: previous.spec.volumeName ?? `pvc-${previous.metadata.uid}` });
  });
  server.on(PersistentVolumes, (volume, previous) => volume?.spec.claimRef && !previous && syncVolume(volume.metadata));
}
