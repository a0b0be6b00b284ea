// What the remote's cluster autoscaler is told about a copy. It evicts no pod whose controller is a Namespace, unless
// that pod is marked safe to evict. The mark also turns off its other checks, so they are made here, on the home pod.
import { isReplaceable, type DisruptionBudget, type LabelSelector, type Pod, type Volume } from '../api/objects.ts';
import { matchesSelector } from '../matching/selectors.ts';

const DISPOSABLE_VOLUMES_ANNOTATION = 'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes';

const isOnNodeDisk = ({ hostPath, emptyDir }: Volume): boolean =>
  !!hostPath || (!!emptyDir && emptyDir.medium !== 'Memory');

function hasLocalData({ metadata, spec }: Pod): boolean {
  const disposable = new Set(metadata.annotations?.[DISPOSABLE_VOLUMES_ANNOTATION]?.split(','));
  return spec.volumes?.some((volume) => isOnNodeDisk(volume) && !disposable.has(volume.name)) ?? false;
}

/** The budget's selector, for as long as the budget allows no disruption. */
export const blockedSelectorOf = (budget: DisruptionBudget | undefined): LabelSelector | undefined =>
  budget?.status?.disruptionsAllowed ? undefined : budget?.spec?.selector;

/**
 * Whether an autoscaler with its default flags would evict the pod at home. Only a ReplicaSet's pod is offered to it,
 * since the others would lose their work or spend a retry. `budgets` are those of the pod's namespace.
 */
export const isSafeToEvict = (pod: Pod, budgets: DisruptionBudget[]): boolean =>
  isReplaceable(pod) &&
  !hasLocalData(pod) &&
  !budgets.some((budget) => matchesSelector(pod.metadata.labels, blockedSelectorOf(budget)));
