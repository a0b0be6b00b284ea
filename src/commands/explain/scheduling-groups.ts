// The PodGroups of a file. From Kubernetes 1.37 a Job can also describe one, which its controller makes before the first pod.
import { z } from 'zod';
import type { Pod } from '../../api/objects.ts';
import {
  groupReferenceOf,
  policyOfGroup,
  withGangOfGroup,
  type GroupFields,
} from '../../translation/scheduling-groups.ts';

const minCount = z.int().min(1);
const constraints = z.object({ topology: z.array(z.object({ key: z.string() })).optional() }).optional();
const policy = z.object({ gang: z.object({ minCount }).optional() }).optional();

export const podGroupSchema = z.object({
  spec: z.object({
    schedulingPolicy: policy,
    schedulingConstraints: constraints,
    parentCompositePodGroupName: z.string().optional(),
    resourceClaims: z.array(z.unknown()).optional(),
  }),
});

export const groupedWorkloadSchema = z.object({
  spec: z.object({ podGroups: z.array(z.object({ name: z.string(), policy })).optional() }),
});

export const jobSchedulingSchema = z.object({
  parallelism: z.int().optional(),
  scheduling: z
    .object({
      schedulingPolicy: z.object({ gang: z.object({ minCount: minCount.optional() }).optional() }).optional(),
      schedulingConstraints: constraints,
    })
    .optional(),
});

/** The pod of a Job, in the gang that the Job's `spec.scheduling` asks for. The Job's parallelism is its default size. */
export function withGangOfJob(pod: Pod, name: string, job: z.infer<typeof jobSchedulingSchema>): Pod {
  const gang = job.scheduling?.schedulingPolicy?.gang;
  if (!gang || groupReferenceOf(pod.spec)) return pod;
  const schedulingPolicy = { gang: { minCount: gang.minCount ?? job.parallelism ?? 1 } };
  return withGangOfGroup(pod, `job/${name}`, policyOfGroup({ ...job.scheduling, schedulingPolicy }));
}

/** The Job controller names the group only in the pods, and not in their template. */
export function inGroupOf(live: Pod | undefined, pod: Pod): Pod {
  const { schedulingGroup } = (live?.spec ?? {}) as GroupFields;
  return schedulingGroup ? { ...pod, spec: Object.assign({ ...pod.spec }, { schedulingGroup }) } : pod;
}
