// Foresees what Kubernetes' Job controller does when a pod fails.
import { conditionOf, type Job, type Pod } from '../../api/objects.ts';

const INDEX_FAILURES_ANNOTATION = 'batch.kubernetes.io/job-index-failure-count';
const DEFAULT_BACKOFF_LIMIT = 6;
const ENDINGS = ['Complete', 'SuccessCriteriaMet', 'Failed', 'FailureTarget', 'Suspended'];
const IGNORE_DISRUPTIONS = 'create the Job again with a podFailurePolicy whose first rule ignores DisruptionTarget';

type Rule = NonNullable<NonNullable<Job['spec']>['podFailurePolicy']>['rules'][number];

export const makesPods = (job: Job): boolean =>
  !job.metadata.deletionTimestamp && !ENDINGS.some((type) => conditionOf(job, type)?.status === 'True');

/** How many pods the Job runs at once before any of them has succeeded. */
export const widthOf = ({ spec }: Job): number => Math.min(spec?.parallelism ?? 1, spec?.completions ?? Infinity);

/** How many pods an unfinished Job wants now. It is undefined for one that only lets its present pods finish. */
export function podsWantedBy(job: Job): number | undefined {
  const { spec, status } = job;
  const succeeded = (status?.succeeded ?? 0) + (status?.uncountedTerminatedPods?.succeeded?.length ?? 0);
  if (spec?.completions === undefined) return succeeded > 0 ? undefined : widthOf(job);
  const failedIndexes = (status?.failedIndexes?.split(',') ?? []).filter(Boolean).reduce((count, range) => {
    const [first = 0, last = first] = range.split('-').map(Number);
    return count + last - first + 1;
  }, 0);
  return Math.max(0, Math.min(widthOf(job), spec.completions - succeeded - failedIndexes));
}

function matches({ onExitCodes, onPodConditions }: Rule, failed: Pod): boolean {
  if (!onExitCodes) return !!onPodConditions?.some(({ type, status }) => conditionOf(failed, type)?.status === status);
  const { containerName, operator, values } = onExitCodes;
  const { containerStatuses = [], initContainerStatuses = [] } = failed.status ?? {};
  return [...containerStatuses, ...initContainerStatuses].some(({ name, state }) => {
    const exitCode = state?.terminated?.exitCode;
    return !!exitCode && (containerName ?? name) === name && values.includes(exitCode) === (operator === 'In');
  });
}

const actionOn = (job: Job, failed: Pod): string =>
  job.spec?.podFailurePolicy?.rules.find((rule) => matches(rule, failed))?.action ?? 'Count';

/** How many of these failed pods count towards the Job's `backoffLimit`. */
export const countedAmong = (job: Job, failed: Pod[]): number =>
  failed.filter((pod) => actionOn(job, pod) !== 'Ignore').length;

/**
 * Why the Job could not succeed any more if these pods failed, after that many others, with the remedy. Each pod is
 * given with the status that it would fail with.
 */
export function whyJobWouldFail(job: Job, failed: Pod[], earlierFailures: number): string | undefined {
  const counted = failed.filter((pod) => actionOn(job, pod) !== 'Ignore');
  if (counted.length === 0 || !makesPods(job)) return undefined;
  const { backoffLimitPerIndex, backoffLimit = DEFAULT_BACKOFF_LIMIT } = job.spec ?? {};
  const because = (cause: string, remedy: string) =>
    `that would fail the Job ${job.metadata.name}, ${cause}. To have it tried elsewhere, ${remedy}`;
  if (counted.some((pod) => actionOn(job, pod) !== 'Count'))
    return because('by its podFailurePolicy', IGNORE_DISRUPTIONS);
  const failuresOfIndex = ({ metadata }: Pod) => Number(metadata.annotations?.[INDEX_FAILURES_ANNOTATION]) || 0;
  if (counted.some((pod) => failuresOfIndex(pod) >= (backoffLimitPerIndex ?? Infinity)))
    return because('which has no retry left under its backoffLimitPerIndex', IGNORE_DISRUPTIONS);
  if (earlierFailures + counted.length <= backoffLimit) return undefined;
  return because('which has too few retries left', `raise the Job's backoffLimit, or ${IGNORE_DISRUPTIONS}`);
}
