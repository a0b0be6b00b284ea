// A gang that requires a topology runs on nodes that have one value of that label.
import { Pods } from '../../../src/kube/kinds.ts';
import { gangKeyOf, homeUidOf, isActive, isTrue, remoteOf, requiredTopologyOf } from '../pods.ts';

/** The value of the label on the real node that a home pod has, if it has one. */
export function domainOf(world, pod, key = requiredTopologyOf(pod)) {
  const cluster = world[remoteOf(pod) ?? 'home'];
  const placed = cluster === world.home ? pod : cluster.copies.get(pod.metadata.uid).find(isActive);
  return cluster.usage.get(placed?.spec.nodeName)?.labels[key];
}

/** Members that are being stopped belong to a gang that is over, so a new one may form in another domain. */
const stays = (pod) => isActive(pod) && !isTrue(pod, 'DisruptionTarget');

export function watchTopology(world) {
  for (const cluster of world.clusters) {
    cluster.server.on(Pods, (bound, previous) => {
      if (!bound?.spec.nodeName || previous?.spec.nodeName || remoteOf(bound)) return;
      const pod = cluster === world.home ? bound : world.homePods.first(homeUidOf(bound));
      if (!stays(pod) || !gangKeyOf(pod) || !requiredTopologyOf(pod)) return;
      const { name } = pod.metadata;
      const domain = domainOf(world, pod);
      if (domain === undefined)
        return world.violate('gang-outside-domains', `${name} is on ${bound.spec.nodeName}, which lacks its label`, [
          name,
        ]);
      const other = world.gangs
        .get(gangKeyOf(pod))
        .find((member) => stays(member) && (domainOf(world, member) ?? domain) !== domain);
      if (!other) return;
      const message = `${name} is in ${domain}, and ${other.metadata.name} in ${domainOf(world, other)}`;
      world.violate('gang-spans-domains', message, [name, other.metadata.name]);
    });
  }
}
