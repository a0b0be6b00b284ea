import type { DeviceProperties } from '../../api/devices.ts';
import type { Labels, Node, Taint } from '../../api/objects.ts';
import { resourcesOf, type Resources } from '../../matching/requests.ts';
import { isHard } from '../../matching/tolerations.ts';

/** What scheduling reads of a node, apart from the pods on it. */
export interface NodeFacts {
  name: string;
  labels: Labels;
  cordoned: boolean;
  hardTaints: Taint[];
  softTaints: Taint[];
  allocatable: Resources;
  /** Its `status.declaredFeatures`, from Kubernetes 1.35 on. */
  features?: string[];
  /** The devices of a node that an autoscaler has yet to add. Those of a real node are in its ResourceSlices. */
  plannedDevices?: DeviceProperties[];
}

export function factsOf({ metadata, spec, status }: Node): NodeFacts {
  const taints = (spec?.taints ?? []).map(({ key, value, effect }) => ({ key, value, effect }));
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    cordoned: spec?.unschedulable ?? false,
    hardTaints: taints.filter(isHard),
    softTaints: taints.filter((taint) => !isHard(taint)),
    allocatable: resourcesOf(status?.allocatable),
    features: (status as { declaredFeatures?: string[] } | undefined)?.declaredFeatures,
  };
}

export function signatureOf(value: object): string {
  return JSON.stringify(value, (_, item: unknown) => (item instanceof Map ? [...item].join() : item));
}
