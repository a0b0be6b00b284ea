// The alerts about Spillway itself, and about its remotes.
import type { Alert } from './alerts.ts';
import { gauge, increase, namingHome, quantile, rate, secondsLeft, series, unlessDown } from './queries.ts';

/** The alerts' summaries call this a week, and the remote's dashboard turns red at the same point. */
export const EXPIRY_WARNING_DAYS = 7;

const by = 'remote';
const over = '5m';
const expiryWarningSeconds = `${EXPIRY_WARNING_DAYS} * 86400`;
const renewalDue = `max by (remote) (${series('credential_renewal_timestamp_seconds')})`;
const remoteUp = gauge('remote_up', { by });

const failedRequests = rate('api_requests_total', { where: 'code=~"0|429|5.."', by, over });

const LOGS = 'Read the log: `kubectl -n spillway-system logs POD -c spillway`.';
const CHECK_CPU = "Compare the overview's CPU panel with the container's CPU limit, and with how busy its node is.";

export const HEALTH_ALERTS: Alert[] = [
  {
    name: 'SpillwayDown',
    severity: 'critical',
    expr: `absent(${series('leader')})`,
    for: '5m',
    summary: 'No Spillway replica is reporting.',
    description: 'Prometheus sees no started replica. Check the pods in the namespace that Spillway is installed in.',
    impact:
      'No pod leaves home, and no remote-only pod, forced pod or gang member can be created. Copies keep running, but their status at home is stale.',
    steps: [
      "Run `kubectl -n spillway-system get pods`. If they are Ready, the fault is in scraping: look at Prometheus's targets.",
      `${LOGS} A replica that logs \`waiting for home\` cannot reach home's API server, or lacks a permission.`,
      'Run `spillway doctor`.',
    ],
  },
  {
    name: 'SpillwayNoLeader',
    severity: 'critical',
    expr: `${gauge('leader')} == 0`,
    for: '2m',
    summary: 'No Spillway replica leads.',
    description: 'No copies are being made or updated. Check that the replicas can write their Lease.',
    impact: 'Pods bound to a virtual node stay Pending, gated pods stay gated, and status at home is stale.',
    steps: [
      'Run `kubectl -n spillway-system get leases`. If the holder is a live pod, Prometheus does not scrape that one.',
      `${LOGS} Look for refused or slow requests to home.`,
      'Run `spillway doctor`, which names missing permissions.',
    ],
  },
  {
    name: 'SpillwayRemoteDown',
    severity: 'critical',
    expr: `${remoteUp} == 0`,
    for: '2m',
    summary: 'A remote is not usable.',
    description: 'No replica can use {remote}. Run "spillway status" for the cause.',
    impact:
      'Nothing new is sent there. If it is unreachable, ReplicaSet pods are evicted after `failoverAfter`, once their replacements have room. Job, StatefulSet and bare pods are held.',
    steps: [
      'Read the reason: `kubectl get remotecluster REMOTE -o wide`.',
      "`Unreachable`: mend the remote's API server, or the route to it from Spillway's pods.",
      '`Unauthorized`: run `spillway remote add REMOTE --remote-kubeconfig FILE` again.',
      '`WrongCluster`: the credential leads to another cluster than at first. Restore the right one.',
      'If the cluster is gone for good, run `spillway remote remove REMOTE --abandon`.',
    ],
  },
  {
    name: 'SpillwayReplicaCutOff',
    severity: 'warning',
    expr: `max by (remote, instance) (${series('remote_up')}) == 0 and on (remote) ${remoteUp} == 1`,
    for: '5m',
    summary: 'One replica cannot use a remote that another can.',
    description: "{instance} cannot use {remote}. Check the network of that replica's node.",
    impact: 'If that replica leads, the remote is treated as down.',
    steps: [
      `${LOGS} The line \`the remote is not usable\` has the cause.`,
      "See that the remote's firewall admits the addresses of all of home's nodes.",
      'Delete the pod, so that the other replica takes over.',
    ],
  },
  {
    name: 'SpillwayCredentialExpiring',
    severity: 'warning',
    expr: `${secondsLeft('credential_expiry_timestamp_seconds', { by })} < ${expiryWarningSeconds} unless on (remote) ${renewalDue}`,
    for: '15m',
    summary: "A remote's credential, which does not renew itself, expires within a week.",
    description: 'Run "spillway remote add {remote}" again to replace it.',
    impact: 'Once it expires, nothing is sent there and status stops coming back. Running pods are left alone.',
    steps: [
      'Run `spillway remote add REMOTE --remote-kubeconfig FILE`, or put a fresh kubeconfig in the Secret. No restart is needed.',
      'If something else rotates a short-lived credential, silence this alert for that remote.',
    ],
  },
  {
    name: 'SpillwayCredentialNotRenewed',
    severity: 'warning',
    expr: `time() - ${renewalDue} > (max by (remote) (${series('credential_expiry_timestamp_seconds')}) - ${renewalDue}) / 4`,
    for: '1m',
    summary: "A remote's token has passed half of its life, and has not been renewed.",
    description: 'See the events of the RemoteCluster {remote}, or run "spillway remote add {remote}" again.',
    impact:
      'Once it expires, nothing is sent there, status stops coming back, and only the owner of the remote can issue another. Running pods are left alone.',
    steps: [
      'Run `kubectl describe remotecluster REMOTE`. Its `RenewalFailed` event says who refuses: the remote issues the token, and home stores it.',
      "Make sure that the credential's Secret is not immutable, and that no other tool writes an old value back to it.",
      'If the remote has been unreachable, Spillway renews the token as soon as it answers.',
      'Otherwise run `spillway remote add REMOTE --remote-kubeconfig FILE`.',
    ],
  },
  {
    name: 'SpillwayCertificateExpiring',
    severity: 'warning',
    expr: `${secondsLeft('certificate_expiry_timestamp_seconds', { by: 'certificate, remote' })} < ${expiryWarningSeconds}`,
    for: '1h',
    summary: 'A serving certificate expires within a week.',
    description: 'A {certificate} certificate was not renewed. The log says why.',
    impact:
      "Without the webhook's, no remote-only pod, forced pod or gang member can be created. Without a kubelet's, logs and exec may fail for that remote.",
    steps: [
      `${LOGS} Renewal is due after two thirds of a certificate's life, and each failure logs \`will retry\`.`,
      'With `--kubelet-signer`, run `kubectl get csr` and approve a Pending request.',
      'If your signer issues certificates for less than three weeks, silence this alert for `certificate="kubelet"`.',
    ],
  },
  {
    name: 'SpillwayPodsNotStarting',
    severity: 'warning',
    expr: unlessDown(
      `${gauge('pods', { where: 'phase="Pending"', by })} > 0 unless on (remote) ${increase('pod_start_duration_seconds_count', { by, over: '10m' })} > 0`,
    ),
    for: '20m',
    summary: 'Pods wait on a remote, and none starts.',
    description: 'Pods sent to {remote} stay Pending. "kubectl describe pod" at home says why.',
    impact: 'They take up budget and room, and do no work.',
    steps: [
      'List them: `kubectl get pods -A --field-selector spec.nodeName=spillway-REMOTE,status.phase=Pending`.',
      "Describe one. Its status and events carry the remote's own words: a refusal by a webhook or quota, a missing Secret, an image that cannot be pulled.",
      'Mend that cause. The pod is retried without your help.',
    ],
  },
  {
    name: 'SpillwayPodsDisrupted',
    severity: 'warning',
    expr: `${increase('pods_disrupted_total', { where: 'reason!="RemoteRemoved"', by: 'remote, reason', over: '15m' })} >= 3`,
    for: '5m',
    summary: 'Several offloaded pods were disrupted.',
    description: 'Pods on {remote} failed with {reason}. Check that their controllers have replaced them.',
    impact:
      'Bare pods are not replaced. A Job spends its `backoffLimit`, unless its `podFailurePolicy` ignores `DisruptionTarget`.',
    steps: [
      '`CopyLost`: something on the remote deleted the copies. Look there for drains, preemption and reclaimed nodes.',
      '`GangWithdrawn`: another member of the gang was not scheduled in time. The message on the pods names it.',
      "`PendingTimeout`: the remote did not schedule them. Check its autoscaler, and that the RemoteCluster's `nodeTemplates` match what it can add.",
      '`RemoteUnreachable`: they failed over in an outage. See [SpillwayRemoteDown](#spillwayremotedown).',
    ],
  },
  {
    name: 'SpillwayPodsGated',
    severity: 'info',
    expr: `${gauge('gated_pods', { by: 'home_namespace' })} > 0`,
    for: '1h',
    summary: 'A namespace has had pods behind the budget gate for an hour.',
    description: 'Pods in {home_namespace} wait. Their events name the budget or the room that they lack.',
    impact: 'Work is delayed. For a namespace that queues batches, this may be what you want.',
    steps: [
      'Describe a gated pod, and read its [event](policies.md#budgets).',
      'Raise the `budget` that it names, shrink the pod, or add room on a remote.',
    ],
  },
  {
    name: 'SpillwayExtenderSlow',
    severity: 'warning',
    expr: `${quantile(0.99, 'extender_request_duration_seconds', { by: 'verb', over })} > 0.25`,
    for: '15m',
    summary: 'The extender is slow.',
    description: "Over 1% of {verb} calls take more than 250 ms. Check Spillway's CPU.",
    impact: 'The scheduler calls the extender for one pod at a time, so all of its pods wait.',
    steps: [
      CHECK_CPU,
      'If your own scheduler calls the extender, set `nodeCacheCapable: true`, so that it sends names and not whole nodes.',
    ],
  },
  {
    name: 'SpillwayWebhookSlow',
    severity: 'warning',
    expr: `${quantile(0.99, 'webhook_request_duration_seconds', { by: 'webhook', over })} > 1`,
    for: '10m',
    summary: 'The admission webhook is slow.',
    description: "Over 1% of {webhook} reviews take more than a second. Check Spillway's CPU and home's API server.",
    impact:
      'Creating pods is slow in namespaces that have a policy. A remote-only pod, forced pod or gang member is refused when its review times out.',
    steps: [
      CHECK_CPU,
      "Check the latency of home's API server, which the webhook asks about a policy that it has not cached.",
    ],
  },
  {
    name: 'SpillwayWatchStale',
    severity: 'warning',
    expr: namingHome(unlessDown(`${gauge('watch_age_seconds', { by: 'remote, kind' })} > 300`)),
    for: '5m',
    summary: 'A watch has been silent for over five minutes.',
    description: 'Spillway does not hear of changes to {kind} objects on {remote}. Run "spillway doctor".',
    impact: 'Pods are placed, and status is reported, from an old picture.',
    steps: [
      'Run `spillway doctor`. If a remote no longer lets Spillway watch, run `spillway remote add` again.',
      `${LOGS} Look for a proxy that buffers or cuts long responses.`,
    ],
  },
  {
    name: 'SpillwayApiErrors',
    severity: 'warning',
    expr: namingHome(unlessDown(`${failedRequests} / ${rate('api_requests_total', { by, over })} > 0.1`)),
    for: '15m',
    summary: 'Requests to an API server are failing.',
    description: 'Over 10% of requests to {remote} fail or are throttled. Check that API server.',
    impact: 'Everything is retried, so pods start and report late.',
    steps: [
      'Read the codes in the API requests panel.',
      '`0` is no answer: check the network.',
      "`429` is throttling: give Spillway's account a FlowSchema with a larger share. An eviction that a disruption budget forbids has the code `DisruptionBudget`, and does not count.",
      '`5xx` is a fault of the API server, or of one of its admission webhooks. The log has the message.',
    ],
  },
  {
    name: 'SpillwayReconcileFailing',
    severity: 'warning',
    expr: namingHome(unlessDown(`${rate('queue_retries_total', { by: 'remote, queue', over: '10m' })} > 0`)),
    for: '30m',
    summary: 'A reconciler keeps failing.',
    description: 'The {queue} queue of {remote} keeps retrying. Look for "will retry" in the log.',
    impact: 'Some objects are not brought up to date. The rest of the queue goes on.',
    steps: [
      `${LOGS} Each \`will retry\` line names the queue, the object and the error.`,
      'Mend that cause. For `Forbidden`, run `spillway doctor`.',
    ],
  },
  {
    name: 'SpillwayQueueBacklog',
    severity: 'warning',
    expr: namingHome(`${gauge('queue_depth', { by: 'remote, queue' })} > 100`),
    for: '15m',
    summary: 'A reconciler is not keeping up.',
    description: "Over 100 keys wait in the {queue} queue of {remote}. Check that API server and Spillway's CPU.",
    impact: 'Pods start late, and their status lags.',
    steps: [
      "Check the latency of the remote's API server and of home's.",
      `${CHECK_CPU} Only the leader reconciles, so more replicas do not help.`,
    ],
  },
];
