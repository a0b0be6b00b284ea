// ClusterOffloadings and their namespaces, for scenarios and for the mix.
import { isFinished } from '../../src/api/objects.ts';
import { ClusterPolicies, Namespaces, Pods } from '../../src/kube/kinds.ts';
import { amountsOf, exceeded, requestsOf, sum } from './amounts.ts';
import { homeUidOf } from './pods.ts';

/** It selects the namespaces whose label `team` is its name, unless the spec says otherwise. */
export const aClusterOffloading = (name, spec = {}) => ({
  kind: 'ClusterOffloading',
  metadata: { name },
  spec: { namespaceSelector: { matchLabels: { team: name } }, ...spec },
});

export function createNamespace(world, name, labels) {
  world.offloaded.add(name);
  return world.home.create({ kind: 'Namespace', metadata: { name, labels } });
}

/** The ClusterOffloading that has given the namespace its policy. */
export function clusterOffloadingOf(world, namespace) {
  const name = world.policyOf(namespace)?.metadata.ownerReferences?.[0]?.name;
  return name && world.home.server.get(ClusterPolicies, { name });
}

/** A new copy must leave the unfinished copies of its team's unfinished pods within the shared budget. */
export function watchSharedBudgets(world) {
  const homePodOf = (copy) => world.homePods.first(homeUidOf(copy));
  const teamOf = (pod) => world.home.server.get(Namespaces, { name: pod.metadata.namespace })?.metadata.labels.team;
  for (const { server } of world.remotes) {
    server.on(Pods, (copy, previous) => {
      const pod = previous ? undefined : homePodOf(copy);
      const team = pod && clusterOffloadingOf(world, pod.metadata.namespace);
      if (!team?.spec.sharedBudget) return;
      const isCharged = (other) => {
        const atHome = other.metadata.uid !== copy.metadata.uid && !isFinished(other) && homePodOf(other);
        return atHome && !isFinished(atHome) && !other.metadata.deletionTimestamp && teamOf(atHome) === teamOf(pod);
      };
      const used = sum(world.remotes.flatMap((remote) => remote.pods().filter(isCharged).map(requestsOf)));
      const resource = exceeded(requestsOf(copy), used, amountsOf(team.spec.sharedBudget));
      const message = `${pod.metadata.name} takes ${team.metadata.name} over its shared budget of ${resource}`;
      if (resource) world.violate('budget-exceeded', message, [pod.metadata.name]);
    });
  }
}
