export interface MetricEntry {
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  labels?: readonly string[];
  buckets?: readonly number[];
}

const REQUEST_SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5];

/** Every metric, by its name after `spillway_`. No label is per pod. */
export const CATALOGUE = {
  extender_request_duration_seconds: {
    type: 'histogram',
    help: 'Time to answer the scheduler, from the arrival of its request.',
    labels: ['verb'],
    buckets: REQUEST_SECONDS,
  },
  webhook_request_duration_seconds: {
    type: 'histogram',
    help: 'Time to answer an admission review, from its arrival.',
    labels: ['webhook'],
    buckets: REQUEST_SECONDS,
  },
  decisions_total: {
    type: 'counter',
    help: 'Verdicts on a pod for a remote: "fits", or the main cause of the refusal.',
    labels: ['remote', 'reason'],
  },
  pods: { type: 'gauge', help: 'Home pods bound to the virtual node.', labels: ['remote', 'phase'] },
  remote_up: {
    type: 'gauge',
    help: '1 while the remote answers, accepts the credential and is the pinned cluster.',
    labels: ['remote'],
  },
  queue_depth: { type: 'gauge', help: 'Keys waiting for a reconciler.', labels: ['queue', 'remote'] },
  queue_retries_total: {
    type: 'counter',
    help: 'Reconciliations that failed and will be retried.',
    labels: ['queue', 'remote'],
  },
  api_requests_total: {
    type: 'counter',
    help: 'Requests to API servers, by HTTP status; 0 is no answer. The remote label is empty for home.',
    labels: ['remote', 'method', 'code'],
  },
  certificate_expiry_timestamp_seconds: {
    type: 'gauge',
    help: "When the certificate in use expires: the webhook's, or a virtual node's.",
    labels: ['certificate', 'remote'],
  },
  orphans_removed_total: {
    type: 'counter',
    help: 'Copies removed because their home pod was gone.',
    labels: ['remote'],
  },
} as const satisfies Record<string, MetricEntry>;
