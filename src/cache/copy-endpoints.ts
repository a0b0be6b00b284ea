import { namespaceOf, uidOf, type Pod, type Service } from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { addressNameOf, exposureOf, type Exposure } from '../translation/copy-endpoints.ts';
import { isTunnelled } from '../translation/relay.ts';
import type { HomeCache } from './home-cache.ts';

export const exposureAt = (home: HomeCache, pod: Pod): Exposure =>
  exposureOf(pod, home.services.inNamespace(namespaceOf(pod)));

export const addressServiceOf = (home: HomeCache, uid: string): Service | undefined =>
  home.services.get(`${home.namespace}/${addressNameOf(uid)}`);

/** The `podIP` of a pod whose copy is behind a tunnel, if it may have one. */
export function addressAtHome(home: HomeCache, pod: Pod, cluster: RemoteCluster): string | undefined {
  const address = isTunnelled(cluster) ? addressServiceOf(home, uidOf(pod))?.spec?.clusterIP : undefined;
  return address && exposureAt(home, pod).showsAddress ? address : undefined;
}
