import { IGNORE_ANNOTATION } from '../../api/names.ts';
import { namespaceOf, type Pod } from '../../api/objects.ts';
import type { RemoteCluster } from '../../api/remote-cluster.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { hasCarrier } from '../../cache/tunnels.ts';
import { servicesThatCall } from '../../placement/needs/needs.ts';
import { reachOf } from '../../placement/needs/offer.ts';
import { isTunnelled } from '../../translation/relay.ts';
import { isHeadless, SERVICE_UNREACHABLE } from '../../translation/services.ts';
import type { Cause } from '../../translation/status.ts';

/** Why the pod reads not Ready although its copy may be: a Service selects it and cannot reach it. */
export function whyUnready(home: HomeCache, pod: Pod, cluster: RemoteCluster): Cause | undefined {
  if (reachOf(cluster).fromHome) return undefined;
  const service = servicesThatCall(pod, home.services.inNamespace(namespaceOf(pod))).find((each) => !isHeadless(each));
  if (!service) return undefined;
  const { metadata, spec } = cluster;
  const message = `the Service ${service.metadata.name} selects this pod, but cannot reach it, since the network of ${metadata.name} is ${spec.network}. The pod reads not Ready, which holds up its workload's rollouts. Run it at home, or ask an admin for a Routed network or a tunnel. If you annotate the Service ${IGNORE_ANNOTATION}=true, the pod reads Ready, but still gets no traffic from home`;
  return { reason: SERVICE_UNREACHABLE, message };
}

/** A rollout must not replace pods that get their Service's traffic by ones that cannot just now. */
export function whyTunnelDown(home: HomeCache, pod: Pod, copy: Pod, cluster: RemoteCluster): Cause | undefined {
  const [{ name }, homeNamespace] = [cluster.metadata, namespaceOf(pod)];
  if (!isTunnelled(cluster) || hasCarrier(home, name, { homeNamespace, namespace: namespaceOf(copy) }))
    return undefined;
  const [service] = servicesThatCall(pod, home.services.inNamespace(homeNamespace));
  const message = `the Service ${service?.metadata.name} selects this pod, but the tunnel to ${name} is down. An admin can run "spillway doctor"`;
  return service && { reason: 'TunnelDown', message };
}
