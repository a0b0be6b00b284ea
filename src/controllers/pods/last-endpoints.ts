import { perObject } from '../../api/memo.ts';
import { conditionOf, namespaceOf, type EndpointSlice, type Pod, type Service } from '../../api/objects.ts';
import type { RemoteCluster } from '../../api/remote-cluster.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { slicesOf, type Endpoint } from '../../translation/open-services.ts';
import { selectsPod } from '../../translation/services.ts';

/** With publishNotReadyAddresses, `ready` is always true, and only `serving` tells of the pod. */
const isServing = ({ conditions }: Endpoint): boolean =>
  conditions?.ready !== false && conditions?.serving !== false && !conditions?.terminating;

/** Every pod of a Service asks, so each slice is read only once. */
const servingNodesOf = perObject(({ endpoints }: EndpointSlice) => [
  ...new Set(endpoints?.filter(isServing).map(({ nodeName }) => nodeName)),
]);

/** The pods of every unreachable remote are left out, or those of two would each make way for the other's. */
const isReachable = (home: HomeCache, nodeName: string | undefined): boolean =>
  conditionOf(home.clusters.get(home.remoteOf(nodeName) ?? ''), 'Ready')?.reason !== 'Unreachable';

function hasOtherEndpoints(home: HomeCache, service: Service): boolean {
  return slicesOf(service, home).some((slice) => servingNodesOf(slice).some((nodeName) => isReachable(home, nodeName)));
}

/** Whether a Service sends traffic to this pod of an unreachable remote, and has nowhere better to send it. */
export function isLastEndpoint(home: HomeCache, pod: Pod, cluster: RemoteCluster): boolean {
  if (cluster.spec.network !== 'Routed' || !pod.status?.podIP) return false;
  return home.services
    .inNamespace(namespaceOf(pod))
    .some((service) => selectsPod(service, pod.metadata.labels) && !hasOtherEndpoints(home, service));
}
