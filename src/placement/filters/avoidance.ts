import { digestOf } from '../../api/names.ts';
import { namespaceOf, type Pod } from '../../api/objects.ts';
import type { Avoidance, RemoteCluster } from '../../api/remote-cluster.ts';
import { requiredTermsOf } from '../../matching/node-affinity.ts';
import { podRequests } from '../../matching/requests.ts';
import { signatureOf } from '../inventory/node-facts.ts';

/** It is equal for pods that would meet the same fate, such as a pod and its replacement. Give it a restored pod. */
export function avoidanceKeyOf(pod: Pod): string {
  const { nodeSelector, affinity, resourceClaims = [] } = pod.spec;
  return digestOf(
    signatureOf([namespaceOf(pod), podRequests(pod), nodeSelector, requiredTermsOf(affinity), ...resourceClaims]),
  );
}

/** The remote's status controller removes an entry when its time is up, so being listed is all that counts. */
export function avoidanceOf(pod: Pod, cluster: RemoteCluster): Avoidance | undefined {
  const listed = cluster.status?.avoided;
  if (!listed?.length) return undefined;
  const shape = avoidanceKeyOf(pod);
  return listed.find((entry) => entry.shape === shape);
}
