import { sameJson } from '../api/equality.ts';
import { conditionOf, containersOf, type Container, type Pod } from '../api/objects.ts';

const resourcesIn = ({ spec }: Pod) => [spec.resources, ...containersOf(spec).map(({ resources }) => resources)];

export const sameResources = (first: Pod, second: Pod): boolean => sameJson(resourcesIn(first), resourcesIn(second));

const resourcesByName = (containers: Pick<Container, 'name' | 'resources'>[]) =>
  new Map(containers.flatMap(({ name, resources }) => (resources ? [[name, resources] as const] : [])));

/** The pod at the size of its copy, or of an earlier state of itself. A resize that is pending there does not count. */
export function atGrantedSize(pod: Pod, granted = pod): Pod {
  const { containerStatuses = [], initContainerStatuses = [] } = granted.status ?? {};
  const running = conditionOf(granted, 'PodResizePending') ? [...initContainerStatuses, ...containerStatuses] : [];
  const sizes = resourcesByName([...containersOf(granted.spec), ...running]);
  const sized = (container: Container): Container => ({ ...container, resources: sizes.get(container.name) ?? {} });
  const { containers, initContainers } = pod.spec;
  return {
    metadata: pod.metadata,
    spec: {
      ...pod.spec,
      resources: granted.spec.resources,
      containers: containers.map(sized),
      initContainers: initContainers?.map(sized),
    },
    status: { ...pod.status, containerStatuses: undefined, initContainerStatuses: undefined },
  };
}

/** The copy's spec once the home pod's resources have been patched into it. What the remote has added stays. */
export function afterResize(home: Pod, copy: Pod): Pod {
  const wantedBy = resourcesByName(containersOf(home.spec));
  const resized = (container: Container): Container => {
    const wanted = wantedBy.get(container.name);
    const { requests, limits } = container.resources ?? {};
    const resources = { requests: { ...requests, ...wanted?.requests }, limits: { ...limits, ...wanted?.limits } };
    return { ...container, resources };
  };
  const { containers, initContainers } = copy.spec;
  return {
    metadata: copy.metadata,
    spec: { ...copy.spec, containers: containers.map(resized), initContainers: initContainers?.map(resized) },
  };
}
