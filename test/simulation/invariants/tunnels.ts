// A copy's resolver outlives it, and home can call each copy behind a tunnel, at ports that are that copy's alone.
import * as names from '../../../src/api/names.ts';
import { isHealthy } from '../../../src/api/objects.ts';
import { EndpointSlices, Namespaces, Pods, Services } from '../../../src/kube/kinds.ts';
import { gatewayPortsOf } from '../../../src/translation/copy-endpoints.ts';
import { selectsPod } from '../../../src/translation/services.ts';
import { homeUidOf, isActive, isDeleted, remoteOf } from '../pods.ts';
import { isRelay } from '../stand-ins/gateways.ts';

const resolverOf = (copy) => copy.metadata.annotations?.[names.RESOLVER_ANNOTATION];

export const isBehindTunnel = (world, pod) => world.remoteCluster(remoteOf(pod) ?? '')?.spec.network === 'Tunnel';

export function watchTunnels(world) {
  for (const remote of world.remotes) {
    remote.server.on(Services, (service, previous) => {
      if (service || isDeleted(remote.server.get(Namespaces, { name: previous.metadata.namespace }))) return;
      const isUser = (copy) =>
        resolverOf(copy) === previous.spec.clusterIP &&
        isActive(copy) &&
        isActive(world.homePods.first(homeUidOf(copy)));
      const user = remote.server.actor && remote.list(Pods, previous.metadata.namespace).find(isUser)?.metadata.name;
      if (user)
        world.violate('resolver-removed', `${user} runs on ${remote.name}, and its resolver was deleted`, [user]);
    });
  }
}

/** What is wrong with the ways to and from a pod that runs behind a tunnel, once all has had time to settle. */
export function whyCutOff(world, pod) {
  const remote = world[remoteOf(pod)];
  const copy = remote.copies.first(pod.metadata.uid);
  if (copy?.status.phase !== 'Running' || !resolverOf(copy)) return undefined;
  const { namespace } = copy.metadata;
  if (!remote.list(Services, namespace).some(({ spec }) => spec.clusterIP === resolverOf(copy)))
    return 'has a resolver that does not exist';
  // A relay that has no room is the remote's doing.
  if (!remote.list(Pods, namespace).some((each) => isRelay(each) && isHealthy(each))) return undefined;

  const ports = [...gatewayPortsOf(pod).values()];
  const rival = world.home
    .list(Pods)
    .find(
      (other) =>
        other !== pod && isActive(other) && [...gatewayPortsOf(other).values()].some((port) => ports.includes(port)),
    );
  if (rival) return `shares a port of the gateways with ${rival.metadata.name}`;
  const slices = world.home.list(EndpointSlices, pod.metadata.namespace);
  const leadsToPod = ({ metadata: { name } }) =>
    slices.some(
      ({ metadata, ports: [{ port }], endpoints: [{ conditions }] }) =>
        metadata.labels['kubernetes.io/service-name'] === name && conditions.ready && ports.includes(port),
    );
  const services = world.home.list(Services, pod.metadata.namespace);
  const unserved = services.find((service) => selectsPod(service, pod.metadata.labels) && !leadsToPod(service));
  if (unserved) return `is no ready endpoint of the Service ${unserved.metadata.name}`;
  const uncopied = services.find(({ metadata: { name } }) => !remote.server.get(Services, { namespace, name }));
  return uncopied && `cannot call the Service ${uncopied.metadata.name}`;
}
