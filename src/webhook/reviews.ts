import jsonPatch from 'fast-json-patch';
import { z } from 'zod';
import { POLICY_ADMITTED_ANNOTATION, POLICY_NAME } from '../api/names.ts';
import { controllerOf, type Pod } from '../api/objects.ts';
import { whyOversized } from '../api/pod-limits.ts';
import { podSchema, problemWith } from '../api/pod-schema.ts';
import { hasNamespaceLabels, namespaceLabelsFor, type Policy } from '../api/policy.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remotes } from '../cache/remotes.ts';
import type { Overrides } from '../cache/subjects.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import { ignoring } from '../kube/errors.ts';
import { Namespaces, Policies } from '../kube/kinds.ts';
import { pause } from '../kube/pause.ts';
import { mustLeave } from '../placement/filters/needs.ts';
import { mentionsOf } from '../placement/needs/mentions.ts';
import type { Leader } from '../scheduler/protocol.ts';
import type { HasExtender } from '../scheduler/standing.ts';
import { BadRequest } from '../serving/requests.ts';
import type { Logger } from '../telemetry/logger.ts';
import { UntranslatableError } from '../translation/originals.ts';
import { readNewClaims } from './claims.ts';
import { jobReader } from './jobs.ts';
import { admitNewPod, type Admission } from './pods.ts';
import { reapplied } from './reapply.ts';
import { requesterOf } from './requester.ts';
import { gatedUnlessItFits } from './room-gate.ts';

const LABEL_WAIT_MS = 2000;
const VARIABLES_WAIT_MS = 1000;
const STRICTEST = { podOffloadingStrategy: 'Remote' } as const;

const reviewSchema = z.object({
  request: z.object({
    uid: z.string(),
    operation: z.string(),
    namespace: z.string().regex(/^[-a-z0-9]{1,63}$/, 'must be the name of a namespace'),
    dryRun: z.boolean().nullish(),
    userInfo: z.object({ username: z.string().nullish(), groups: z.array(z.string()).nullish() }).nullish(),
    object: z.unknown(),
    oldObject: z.unknown().optional(),
  }),
});

type Review = z.infer<typeof reviewSchema>['request'];

const denied = (message: string) => ({ allowed: false, status: { code: 403, message } });

function answerTo(given: Pod, admission: Admission): object {
  if ('denial' in admission) return denied(admission.denial);
  const patch = jsonPatch.compare(given, JSON.parse(JSON.stringify(admission.pod)) as Pod);
  return {
    allowed: true,
    warnings: admission.warning ? [admission.warning] : undefined,
    ...(patch.length > 0 && { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') }),
  };
}

const anyPodSchema = z.object({ metadata: z.object({}), spec: z.object({}) });

/** The pod without its status, which the API server discards after admission. No patch touches it either. */
function podIn(review: Review, field: 'object' | 'oldObject'): Pod {
  const problem = problemWith(anyPodSchema, review[field], `request.${field}`);
  if (problem) throw new BadRequest(problem);
  const { status, ...pod } = review[field] as Pod;
  return pod;
}

/**
 * The API server has checked the types of a new pod's fields, but not their values. An HTTP error for a value that
 * Spillway does not know would let the pod past a webhook that fails open, with nothing to keep it off the virtual nodes.
 */
function whyUnreadable(pod: Pod): string | undefined {
  const problem = problemWith(podSchema, pod);
  return problem && `Spillway cannot read the pod (${problem}): correct that field to offload it`;
}

export interface WebhookSettings {
  /** The scheduler that the default one's remote-only pods are moved to, unless the default one has the extender itself. */
  schedulerName: string | undefined;
  hasExtender: HasExtender;
  /** The users, beside Kubernetes' own controller, whose DaemonSet pods stay at home. */
  daemonSetControllers: string[];
}

interface WebhookParts {
  home: HomeCache;
  homeClient: KubeClient;
  remotes: Remotes;
  leader: Pick<Leader, 'rank'>;
  clock: Clock;
  log: Logger;
}

/** Each takes an AdmissionReview, and answers with one. */
export type Reviewers = Record<'pods' | 'policies', (body: unknown) => Promise<object>>;

export function reviewersOf(
  { home, homeClient, remotes, leader, clock, log }: WebhookParts,
  settings: WebhookSettings,
): Reviewers {
  const { schedulerName, hasExtender, daemonSetControllers } = settings;
  const jobOf = jobReader(homeClient, log);

  /** Only a person who creates a bare pod reads its warnings. A slow read must not cost the pod its admission. */
  async function readVariablesToWarn(pod: Pod, overrides: Overrides): Promise<void> {
    if (controllerOf(pod) || mentionsOf(pod).sources.length === 0 || !mustLeave(home.eligibilityOf(pod, overrides)))
      return;
    const reading = home.evidence.variables.readFor(pod, homeClient);
    if (!reading) return;
    const patience = new AbortController();
    const read = reading.catch((err: unknown) => log.debug({ err }, "cannot read a new pod's variables"));
    await Promise.race([read, pause(clock, VARIABLES_WAIT_MS, patience.signal)]);
    patience.abort();
  }

  async function reviewPod(review: Review): Promise<object> {
    const { namespace, operation } = review;
    if (operation === 'UPDATE') {
      const pod = podIn(review, 'object');
      return answerTo(pod, { pod: reapplied(pod, podIn(review, 'oldObject')) });
    }
    const pod = podIn(review, 'object');
    pod.metadata.namespace ||= namespace;
    // The policy may have been created an instant ago, by the same `kubectl apply`.
    const policy = home.policyOf(namespace) ?? (await homeClient.get(Policies, { namespace, name: POLICY_NAME }));
    const requester = requesterOf(review.userInfo ?? {}, daemonSetControllers);
    const job = policy && (await jobOf(pod));
    if (policy) await readNewClaims(pod, home.storage, homeClient);
    const options = { schedulerName, hasExtender, job, nowMs: clock.nowMs() };
    const unreadable = whyOversized(pod) ?? whyUnreadable(pod);
    const overrides = { policy, requester, unreadable };
    if (policy && !unreadable) await readVariablesToWarn(pod, overrides);
    const admission = admitNewPod(pod, home, overrides, options, remotes);
    if ('pod' in admission && !unreadable)
      admission.pod = await gatedUnlessItFits(admission.pod, { home, leader, hasExtender });
    return answerTo(pod, admission);
  }

  /** Labels the namespace before the policy is stored, so that no pod created after it can miss the webhook. */
  async function reviewPolicy({ namespace, dryRun, object }: Review): Promise<object> {
    if (namespace === home.namespace)
      return denied(`${namespace} is Spillway's own namespace, and cannot be offloaded`);
    if (dryRun) return { allowed: true };
    // The write may yet fail and leave an earlier policy in force, so until it is seen every pod meets the webhook.
    const spec = home.policyOf(namespace) ? STRICTEST : ((object as Partial<Policy> | null)?.spec ?? {});
    const metadata = {
      labels: namespaceLabelsFor(spec),
      annotations: { [POLICY_ADMITTED_ANNOTATION]: new Date(clock.nowMs()).toISOString() },
    };
    const labelled = await homeClient.patch(Namespaces, { name: namespace }, { metadata }).catch(ignoring(404));
    // The API server matches webhooks against a cache of namespaces, which is about as fresh as our own.
    const isSeen = () => !labelled || hasNamespaceLabels(home.namespaces.get(namespace), spec);
    await home.namespaces.changes.untilOrAfter(isSeen, clock, LABEL_WAIT_MS);
    return { allowed: true };
  }

  return { pods: answering(reviewPod), policies: answering(reviewPolicy) };
}

const answering = (review: (request: Review) => Promise<object>) => async (body: unknown) => {
  const problem = problemWith(reviewSchema, body);
  if (problem) throw new BadRequest(`not an AdmissionReview: ${problem}`);
  const { request } = body as { request: Review };
  const answer = await review(request).catch((error: unknown) => {
    if (!(error instanceof UntranslatableError)) throw error;
    // A pod whose annotation is damaged must still be able to change, and so to be deleted.
    return request.operation === 'UPDATE' ? { allowed: true } : denied(error.message);
  });
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: { uid: request.uid, ...answer } };
};
