import type { Pod } from '../api/objects.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { keptHome, offloadable, type RewriteOptions } from './rewrite.ts';

export type Admission = { pod: Pod; warning?: string } | { denial: string };

/** What becomes of a new pod. `given` is the pod as it came; the eligibility has it with its originals restored. */
export function admitPod(given: Pod, eligibility: Eligibility, options: RewriteOptions): Admission {
  const { leftAlone, notHome, notRemote, pinnedTo, pod } = eligibility;
  if (leftAlone) return { pod: given };
  const physicalNode = !pinnedTo && given.spec.nodeName;
  if (physicalNode && notHome) {
    return {
      denial: `spec.nodeName names the physical node ${physicalNode}, but ${notHome}: remove it, or name a virtual node`,
    };
  }
  if (physicalNode) return { pod: given };
  const warning = (notHome ?? pinnedTo) && notRemote ? `the pod will stay Pending: ${notRemote}` : undefined;
  return { pod: notRemote && !notHome ? keptHome(pod) : offloadable(eligibility, options), warning };
}
