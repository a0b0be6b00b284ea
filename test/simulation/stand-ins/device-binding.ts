// What kube-scheduler's DynamicResources plugin does.
import { DeviceClasses, ResourceClaims } from '../../../src/kube/kinds.ts';
import { isDeleted, withMetadata, withStatus } from '../pods.ts';
import { allocatedNodeOf, requestsIn, resourceClaimsOf } from '../resource-claims.ts';
import { matchDevices } from './device-allocator.ts';

export const DELETE_PROTECTION = 'resource.kubernetes.io/delete-protection';

const unallocated = (claims) => claims.filter((claim) => !allocatedNodeOf(claim));

/** Until this holds, the pod is kept out of the queue, and gets no condition. */
export const hasResourceClaims = (server, pod) =>
  resourceClaimsOf(server, pod).every((claim) => claim && !isDeleted(claim));

/** Why no node at all can be tried for the pod. */
export function whyDevicesWait(server, pod) {
  if (!hasResourceClaims(server, pod)) return 'a resourceclaim is missing or is being deleted';
  const request = unallocated(resourceClaimsOf(server, pod))
    .flatMap(requestsIn)
    .find(({ deviceClassName }) => !server.get(DeviceClasses, { name: deviceClassName }));
  return request && `request ${request.name}: device class ${request.deviceClassName} does not exist`;
}

export function whyDevicesRuleOut({ server, devices }, pod, nodeName) {
  const claims = resourceClaimsOf(server, pod);
  if (claims.some((claim) => (allocatedNodeOf(claim) ?? nodeName) !== nodeName))
    return 'resourceclaim not available on the node';
  return !matchDevices(devices.needsOf(unallocated(claims)), devices.freeOn(nodeName)) && 'cannot allocate all claims';
}

/** Allocates the pod's claims on a node that has passed the filter, and reserves them for it. */
export function bindDevices({ server, devices, random }, pod, nodeName) {
  const claims = resourceClaimsOf(server, pod);
  const needs = devices.needsOf(unallocated(claims));
  // Kubernetes does not promise which of the matching devices a claim gets.
  const free = random.chance(0.5) ? random.shuffled(devices.freeOn(nodeName)) : devices.freeOn(nodeName);
  const chosen = matchDevices(needs, free);
  const nodeSelector = {
    nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [nodeName] }] }],
  };
  for (const claim of claims) {
    const results = chosen.flatMap(({ driver, pool, name }, index) =>
      needs[index].claim === claim ? { request: needs[index].request, driver, pool, device: name } : [],
    );
    const { allocation = { devices: { results }, nodeSelector }, reservedFor = [] } = claim.status;
    const { name, uid } = pod.metadata;
    const finalizers = [...new Set([...(claim.metadata.finalizers ?? []), DELETE_PROTECTION])];
    server.commit(
      ResourceClaims,
      withStatus(withMetadata(claim, { finalizers }), {
        allocation,
        reservedFor: [...reservedFor.filter((each) => each.uid !== uid), { resource: 'pods', name, uid }],
      }),
    );
  }
}
