// The pod templates inside an object of a kind that Spillway does not know.
import { isMap } from '../../api/equality.ts';
import type { Labels, Pod } from '../../api/objects.ts';
import { EXCLUSIVE_PLACEMENT_ANNOTATIONS } from '../../placement/needs/needs.ts';
import { valueAt, type Manifest, type Path } from '../manifests.ts';
import { GENERATED } from './templates.ts';

const DEEPEST = 16;

export interface FoundTemplate {
  /** Where the pod's spec is, and its metadata if it can have any. */
  specPath: Path;
  metadataPath?: Path;
  /** How many pods are made from it, by the counts that stand around it. */
  count: number;
}

/** The label by which the operator of each of these kinds names the group of an object's pods. */
const GROUP_LABEL_BY_KIND: Record<string, string> = {
  'jobset.x-k8s.io/JobSet': 'jobset.sigs.k8s.io/jobset-name',
  'leaderworkerset.x-k8s.io/LeaderWorkerSet': 'leaderworkerset.sigs.k8s.io/group-key',
  'ray.io/RayCluster': 'ray.io/cluster',
  'ray.io/RayJob': 'ray.io/cluster',
  'ray.io/RayService': 'ray.io/cluster',
  'kubernetes.dask.org/DaskCluster': 'dask.org/cluster-name',
  'kubernetes.dask.org/DaskJob': 'dask.org/cluster-name',
};
const KUBEFLOW_JOB = /^kubeflow\.org\/\w+Job$/;

const isPodSpec = ({ containers }: Record<string, unknown>): boolean =>
  Array.isArray(containers) && containers.length > 0 && containers.every(isMap);

const countIn = (value: unknown): number | undefined =>
  Number.isInteger(value) && Number(value) >= 0 ? Number(value) : undefined;

function* search(value: unknown, path: Path, count: number): Iterable<FoundTemplate> {
  if (path.length > DEEPEST) return;
  if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* search(item, [...path, index], count);
  if (!isMap(value)) return;
  if (isPodSpec(value)) {
    const hasMetadata = path.length > 1 && path.at(-1) === 'spec';
    return yield { specPath: path, metadataPath: hasMetadata ? [...path.slice(0, -1), 'metadata'] : undefined, count };
  }
  const times = countIn(value['replicas']) ?? countIn(value['parallelism']) ?? 1;
  for (const [key, child] of Object.entries(value)) {
    // The size of a LeaderWorkerSet's group includes its leader, which may have a template of its own.
    const size = key === 'workerTemplate' ? countIn(value['size']) : undefined;
    const workers = size === undefined ? 1 : Math.max(0, size - Number('leaderTemplate' in value));
    if (key !== 'status' && key !== 'metadata') yield* search(child, [...path, key], count * times * workers);
  }
}

export const templatesIn = ({ object }: Manifest): FoundTemplate[] => [...search(object, [], 1)];

export const describePath = (path: Path): string =>
  path
    .map((step, index) => (typeof step === 'number' ? `[${step}]` : `${index > 0 ? '.' : ''}${String(step)}`))
    .join('');

/** The pod with the owner, and with those labels and annotations of its operator's, that bear on where it goes. */
export function asOperatorWouldMake(
  template: Pod,
  { apiVersion, kind, object }: Manifest,
  name: string,
  index: number,
): Pod {
  const type = `${apiVersion.split('/')[0]}/${kind}`;
  const groupLabel = KUBEFLOW_JOB.test(type) ? 'training.kubeflow.org/job-name' : GROUP_LABEL_BY_KIND[type];
  const inherited = EXCLUSIVE_PLACEMENT_ANNOTATIONS.flatMap((key) => {
    const value = valueAt(object, ['metadata', 'annotations', key]);
    return typeof value === 'string' ? [[key, value] as const] : [];
  });
  const { labels, annotations } = template.metadata;
  const metadata = {
    ...template.metadata,
    name: `${name}-${index}-${GENERATED}`,
    labels: groupLabel ? { ...labels, [groupLabel]: name } : labels,
    annotations: inherited.length > 0 ? ({ ...Object.fromEntries(inherited), ...annotations } as Labels) : annotations,
    ownerReferences: [{ apiVersion, kind, name, uid: GENERATED, controller: true }],
  };
  return { ...template, metadata };
}
