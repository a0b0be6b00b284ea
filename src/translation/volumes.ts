import type { Container, PodSpec, Volume } from '../api/objects.ts';

/** The volume that Kubernetes adds to nearly every pod, with a token for its API server. */
export const isApiAccessVolume = (volume: Volume): boolean =>
  volume.name.startsWith('kube-api-access-') && !!volume.projected;

export function withoutApiAccess(spec: PodSpec): PodSpec {
  const dropped = new Set(spec.volumes?.filter(isApiAccessVolume).map((volume) => volume.name));
  if (dropped.size === 0) return spec;
  const unmounted = (container: Container): Container => ({
    ...container,
    volumeMounts: container.volumeMounts?.filter((mount) => !dropped.has(mount.name)),
  });
  return {
    ...spec,
    volumes: spec.volumes?.filter((volume) => !dropped.has(volume.name)),
    containers: spec.containers.map(unmounted),
    initContainers: spec.initContainers?.map(unmounted),
  };
}
