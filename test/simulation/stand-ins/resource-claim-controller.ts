// Kubernetes' resourceclaim controller: it generates claims from templates, and frees the devices of pods that have ended.
import { controllerOf, isFinished } from '../../../src/api/objects.ts';
import { Pods, ResourceClaims, ResourceClaimTemplates } from '../../../src/kube/kinds.ts';
import { unlessRefused } from '../api-server/refusal.ts';
import { isActive, isDeleted, withoutFinalizer } from '../pods.ts';
import { resourceClaimNameOf, resourceClaimsOf } from '../resource-claims.ts';
import { DELETE_PROTECTION } from './device-binding.ts';
import { ownerReferenceTo } from './garbage-collector.ts';
import { reconciling } from './work-queue.ts';

const ENTRY_ANNOTATION = 'resource.kubernetes.io/pod-claim-name';

const isDone = (pod) => !pod || isFinished(pod) || (isDeleted(pod) && !pod.spec.nodeName);

function generatedClaimOf(server, pod, { name, resourceClaimTemplateName }) {
  const { namespace, uid } = pod.metadata;
  const existing = server
    .list(ResourceClaims, namespace)
    .find((claim) => controllerOf(claim)?.uid === uid && claim.metadata.annotations[ENTRY_ANNOTATION] === name);
  const template = server.get(ResourceClaimTemplates, { namespace, name: resourceClaimTemplateName });
  if (existing || !template) return existing;
  const metadata = {
    namespace,
    generateName: `${pod.metadata.name}-${name}-`,
    annotations: { [ENTRY_ANNOTATION]: name },
    ownerReferences: [ownerReferenceTo(pod)],
  };
  return unlessRefused(() => server.create(ResourceClaims, { metadata, spec: template.spec.spec }));
}

function generateClaims(server, pod) {
  if (!isActive(pod)) return;
  const resourceClaimStatuses = pod.spec.resourceClaims.flatMap((entry) => {
    const claim = entry.resourceClaimTemplateName && generatedClaimOf(server, pod, entry);
    return claim ? { name: entry.name, resourceClaimName: claim.metadata.name } : [];
  });
  if (resourceClaimStatuses.length > 0) server.setStatus(Pods, pod, { resourceClaimStatuses });
}

function releaseClaim(server, claim) {
  const { namespace } = claim.metadata;
  const hasEnded = ({ name, uid }) => isDone(server.latest(Pods, { metadata: { namespace, name, uid } }));
  const reservedFor = claim.status.reservedFor?.filter((consumer) => !hasEnded(consumer)) ?? [];
  if (reservedFor.length > 0) return void server.setStatus(ResourceClaims, claim, { reservedFor });
  if (claim.status.allocation)
    server.commit(ResourceClaims, { ...withoutFinalizer(claim, DELETE_PROTECTION), status: {} });
  const owner = controllerOf(claim);
  if (owner?.kind === 'Pod' && hasEnded(owner) && server.latest(ResourceClaims, claim))
    server.delete(ResourceClaims, claim.metadata);
}

export function runResourceClaimController(cluster) {
  const { server } = cluster;
  const generate = reconciling(cluster, Pods, 100, (pod) => pod.spec.resourceClaims && generateClaims(server, pod));
  const release = reconciling(cluster, ResourceClaims, 500, (claim) => releaseClaim(server, claim));
  server.on(Pods, (pod, previous) => {
    const last = pod ?? previous;
    if (!last.spec.resourceClaims) return;
    if (isDone(pod)) {
      for (const entry of last.spec.resourceClaims)
        release({ namespace: last.metadata.namespace, name: resourceClaimNameOf(last, entry) });
    } else if (!resourceClaimsOf(server, pod).every(Boolean)) generate(pod.metadata);
  });
  server.on(ResourceClaims, (claim, previous) => {
    const owner = !claim && controllerOf(previous);
    if (owner) generate({ namespace: previous.metadata.namespace, name: owner.name });
  });
  server.on(ResourceClaimTemplates, (template) => {
    for (const pod of template ? server.list(Pods, template.metadata.namespace) : [])
      if (pod.spec.resourceClaims) generate(pod.metadata);
  });
}
