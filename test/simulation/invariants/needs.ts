// Groups stay together, NetworkPolicies arrive first, and a pod that needs home ends up there or behind a tunnel. No remote is Routed.
import { HOME_NAMESPACE } from '../../../src/api/names.ts';
import { isFinished } from '../../../src/api/objects.ts';
import { Namespaces, NetworkPolicies, Pods } from '../../../src/kube/kinds.ts';
import { matchesSelector } from '../../../src/matching/selectors.ts';
import {
  gotPastWebhook,
  groupKeyOf,
  homeUidOf,
  isActive,
  isDeleted,
  ISOLATED_LABEL,
  NEEDS_HOME_LABEL,
  remoteOf,
} from '../pods.ts';
import { isBehindTunnel, whyCutOff } from './tunnels.ts';

const placedIn = (world, pod) =>
  world.groups.get(groupKeyOf(pod)).filter((each) => each.spec.nodeName && !isFinished(each));

export function watchNeeds(world) {
  world.home.server.on(Pods, (pod, previous) => {
    if (!pod?.spec.nodeName || previous?.spec.nodeName || !groupKeyOf(pod) || gotPastWebhook(pod)) return;
    const other = placedIn(world, pod).find((each) => remoteOf(each) !== remoteOf(pod) && !gotPastWebhook(each));
    if (!other) return;
    const [name, otherName] = [pod, other].map(({ metadata }) => metadata.name);
    world.violate(
      'group-split',
      `${name} was bound to ${pod.spec.nodeName}, and ${otherName} is on ${other.spec.nodeName}`,
      [name, otherName],
    );
  });

  for (const remote of world.remotes) {
    const check = (copy) => {
      const { name, namespace, labels, annotations } = copy.metadata;
      if (!labels?.[ISOLATED_LABEL] || !isActive(copy) || !isActive(world.homePods.first(homeUidOf(copy)))) return;
      if (isDeleted(world.home.server.get(Namespaces, { name: annotations[HOME_NAMESPACE] }))) return;
      if (!remote.list(NetworkPolicies, namespace).some(({ spec }) => matchesSelector(labels, spec.podSelector)))
        world.violate('copy-not-isolated', `${name} is on ${remote.name} without its NetworkPolicy`, [name]);
    };
    remote.server.on(Pods, (copy, previous) => !previous && check(copy));
    remote.server.on(
      NetworkPolicies,
      (policy, previous) => !policy && remote.list(Pods, previous.metadata.namespace).forEach(check),
    );
  }
}

const mayRunAtHome = (world, pod) => world.policyOf(pod.metadata.namespace)?.spec.podOffloadingStrategy !== 'Remote';

export const mustStayHome = (world, pod) => !!pod.metadata.labels?.[NEEDS_HOME_LABEL] && mayRunAtHome(world, pod);

/** What is wrong with where a bound pod is, once all has had time to settle. */
export function whyMisplaced(world, pod) {
  if (isBehindTunnel(world, pod)) return whyCutOff(world, pod);
  if (remoteOf(pod)) return mustStayHome(world, pod) && `runs on ${remoteOf(pod)}, although it needs home`;
  const other = groupKeyOf(pod) && placedIn(world, pod).find(remoteOf);
  return other && `runs at home, and ${other.metadata.name} of its group on ${remoteOf(other)}`;
}

/**
 * The pods that must all have room for a waiting pod to be wrong to wait, and the one cluster that they may use, if
 * there is only one.
 */
export function confinementOf(world, pod) {
  if (mustStayHome(world, pod)) return { only: 'home' };
  if (!groupKeyOf(pod)) return {};
  const [placed] = placedIn(world, pod);
  if (placed) return { only: remoteOf(placed) ?? 'home' };
  const waiting = world.groups.get(groupKeyOf(pod)).filter(isActive);
  // Home's scheduler could bind either of two such pods at any moment, so neither may leave.
  const released = waiting.filter((each) => !each.spec.schedulingGates?.length && !gotPastWebhook(each));
  return { together: waiting, only: released.length > 1 && mayRunAtHome(world, pod) ? 'home' : undefined };
}
