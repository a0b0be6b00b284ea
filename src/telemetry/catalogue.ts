export interface MetricEntry {
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  labels?: readonly string[];
  buckets?: readonly number[];
  /** The gateways report it, and Spillway's replicas do not. */
  isGateways?: boolean;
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
    help: 'Answers to kube-scheduler about a pod on a remote: "fits", or the main cause of the refusal.',
    labels: ['remote', 'reason'],
  },
  pods: { type: 'gauge', help: 'Home pods bound to the virtual node.', labels: ['remote', 'phase'] },
  remote_up: {
    type: 'gauge',
    help: '1 while the remote answers, accepts the credential and is the pinned cluster.',
    labels: ['remote'],
  },
  pod_start_stage_seconds: {
    type: 'histogram',
    help: 'The stages of an offloaded pod\'s start, in whole seconds, counted once when it first runs. The stage is "WaitingAtHome", "WaitingForRoom", "Sending", "Scheduling" or "Starting". One that the objects do not time is left out.',
    labels: ['remote', 'stage'],
    buckets: [1, 2, 5, 10, 30, 60, 120, 300, 900, 3600, 14_400, 86_400],
  },
  pod_start_duration_seconds: {
    type: 'histogram',
    help: 'From binding to a virtual node until the pod reads Running at home. The binding time has whole seconds, so this reads up to one high.',
    labels: ['remote'],
    buckets: [1, 2, 5, 10, 30, 60, 120, 300, 900],
  },
  pods_disrupted_total: {
    type: 'counter',
    help: 'Home pods that Spillway failed with DisruptionTarget.',
    labels: ['remote', 'reason'],
  },
  unscheduled_pods: {
    type: 'gauge',
    help: 'Pods that may be offloaded, and wait for the scheduler to find them a place, or behind the room gate.',
  },
  gated_pods: { type: 'gauge', help: 'Pods behind the budget gate.', labels: ['home_namespace'] },
  holds: {
    type: 'gauge',
    help: 'Pods that have room reserved on a remote, and whose copy is not bound yet. Only the leader reports it.',
    labels: ['remote'],
  },
  remote_allocatable: {
    type: 'gauge',
    help: 'The total of the real nodes that Spillway may use, in cores, bytes or items.',
    labels: ['remote', 'resource'],
  },
  remote_free: {
    type: 'gauge',
    help: 'What no pod or reservation has requested of those nodes. Only the leader reports it.',
    labels: ['remote', 'resource'],
  },
  remote_requests: {
    type: 'gauge',
    help: "The requests of Spillway's own unfinished pods and reservations. Only the leader reports it.",
    labels: ['remote', 'resource'],
  },
  budget_limit: {
    type: 'gauge',
    help: 'A budget, in cores, bytes or items. The scope is "remote", "namespace", or "shared" for a ClusterOffloading\'s.',
    labels: ['scope', 'name', 'resource'],
  },
  budget_used: {
    type: 'gauge',
    help: 'How much of that budget is in use. Only the leader reports it.',
    labels: ['scope', 'name', 'resource'],
  },
  team_share: {
    type: 'gauge',
    help: 'On a remote with Fair sharing, the part that a team uses of its dominant resource, divided by its weight. The team is Namespace/NAME or ClusterOffloading/NAME. Only the leader reports it.',
    labels: ['remote', 'team'],
  },
  resource_seconds_total: {
    type: 'counter',
    help: "The requests of a home namespace's copies, in cores, bytes or devices, times the seconds from each copy's binding until it finished. Only the leader counts.",
    labels: ['namespace', 'remote', 'resource'],
  },
  spend_total: {
    type: 'counter',
    help: "What those requests have cost at the remote's prices, in the currency of the prices. Only the leader counts.",
    labels: ['namespace', 'remote'],
  },
  credential_expiry_timestamp_seconds: {
    type: 'gauge',
    help: "When a remote's credential expires. Absent if it does not say.",
    labels: ['remote'],
  },
  credential_renewal_timestamp_seconds: {
    type: 'gauge',
    help: "When a remote's token is due to be renewed. Absent for a credential that does not renew itself.",
    labels: ['remote'],
  },
  watch_age_seconds: {
    type: 'gauge',
    help: 'Time since a watch last heard from its API server, which sends a bookmark every minute for most kinds. The remote label is empty for home.',
    labels: ['remote', 'kind'],
  },
  leader: { type: 'gauge', help: '1 on the replica that promises room and runs the controllers.' },
  queue_depth: { type: 'gauge', help: 'Keys waiting for a reconciler.', labels: ['queue', 'remote'] },
  queue_retries_total: {
    type: 'counter',
    help: 'Reconciliations that failed and will be retried, except for a first conflict.',
    labels: ['queue', 'remote'],
  },
  queued_pods: { type: 'gauge', help: "Pods in the leader's queue, which wait for room or for a budget." },
  queued_shapes: { type: 'gauge', help: 'Groups of equivalent pods in that queue. The leader decides once for each.' },
  bindings_total: {
    type: 'counter',
    help: 'Pods that the leader bound itself, after their scheduler had found them unschedulable or their gate was lifted.',
    labels: ['remote'],
  },
  gangs_waiting: {
    type: 'gauge',
    help: 'Gangs that have a member waiting, by the reason on that member. Only the leader reports it.',
    labels: ['reason'],
  },
  gang_wait_seconds: {
    type: 'histogram',
    help: "From the creation of a gang's oldest member until the gang is placed. The remote label is empty for home.",
    labels: ['remote'],
    buckets: [1, 5, 15, 60, 300, 900, 3600, 14_400, 86_400],
  },
  gangs_withdrawn_total: {
    type: 'counter',
    help: 'Gangs that were stopped whole, because a member was not scheduled in time. The remote label is empty for home.',
    labels: ['remote'],
  },
  preemptions_total: {
    type: 'counter',
    help: 'Pods and gangs for which room was made by preemption.',
    labels: ['remote'],
  },
  preempted_pods_total: { type: 'counter', help: 'Offloaded pods that were preempted.', labels: ['remote'] },
  returns_total: {
    type: 'counter',
    help: 'Pods that were evicted from a remote under returnAfter. The result is "home", or "failed" if the replacement did not get there.',
    labels: ['remote', 'result'],
  },
  pods_kept_home: {
    type: 'gauge',
    help: 'Waiting pods that a remote refuses for one of their needs, by the kind of need. "Group" counts those that wait for their group.',
    labels: ['need'],
  },
  pods_with_unmet_needs: {
    type: 'gauge',
    help: 'Unfinished offloaded pods that lack something they need where they run.',
    labels: ['remote'],
  },
  misplaced_pods_total: {
    type: 'counter',
    help: 'Pods that were evicted because they could not work where they ran. The reason is "UnmetNeed" or "GroupSplit".',
    labels: ['remote', 'reason'],
  },
  mirrored_network_policies: {
    type: 'gauge',
    help: "NetworkPolicies of home's that are mirrored on the remote.",
    labels: ['remote'],
  },
  tunnel_up: {
    type: 'gauge',
    help: "0 while no gateway runs, or the remote's relays do not start or answer. Absent unless its network is Tunnel.",
    labels: ['remote'],
  },
  tunnel_namespaces: {
    type: 'gauge',
    help: 'Namespaces that have a relay on the remote. The state is "up" if one is ready and has a carrier, and otherwise "down".',
    labels: ['remote', 'state'],
  },
  tunnel_carriers: {
    type: 'gauge',
    help: "One gateway's working carriers to the remote's relays.",
    labels: ['remote'],
    isGateways: true,
  },
  tunnel_round_trip_seconds: {
    type: 'gauge',
    help: "The median of the latest pings over one gateway's carriers. Absent while it has none.",
    labels: ['remote'],
    isGateways: true,
  },
  tunnel_connections: {
    type: 'gauge',
    help: 'The connections that one gateway carries now.',
    labels: ['remote', 'home_namespace'],
    isGateways: true,
  },
  tunnel_connections_total: {
    type: 'counter',
    help: 'Connections that came to one gateway. The direction is "to_home" or "to_remote". The result is "Carried", "NotOpen", "NetworkPolicy", "UnknownCaller", "NoEndpoint", "NoCarrier" or "TooMany".',
    labels: ['remote', 'direction', 'result'],
    isGateways: true,
  },
  tunnel_bytes_total: {
    type: 'counter',
    help: 'The bytes that one gateway has carried. The direction is "to_home" or "to_remote".',
    labels: ['remote', 'direction'],
    isGateways: true,
  },
  tunnel_buffered_bytes: {
    type: 'gauge',
    help: 'What one gateway has received from the remote, and holds for slow readers.',
    labels: ['remote'],
    isGateways: true,
  },
  mirrored_disruption_budgets: {
    type: 'gauge',
    help: "Home's disruption budgets that have a mirror on the remote.",
    labels: ['remote'],
  },
  volumes: { type: 'gauge', help: 'Volumes that Spillway has provisioned, the retained ones too.', labels: ['remote'] },
  volume_bytes: { type: 'gauge', help: 'The storage that those volumes request.', labels: ['remote'] },
  unowned_claims: {
    type: 'gauge',
    help: 'Remote claims whose data no volume at home stands for, and whose namesakes therefore wait.',
    labels: ['remote'],
  },
  silent_homes: {
    type: 'gauge',
    help: 'Other homes on the remote whose heartbeat has stopped, and that have been neither taken over nor left.',
    labels: ['remote'],
  },
  volume_operations_total: {
    type: 'counter',
    help: 'Changes to remote claims. The operation is "provision", "expand" or "delete".',
    labels: ['remote', 'operation'],
  },
  forwarded_requests_total: {
    type: 'counter',
    help: 'Questions about remotes that another replica passed to the leader. The result is "answered", "failed" or "noLeader".',
    labels: ['result'],
  },
  internal_errors_total: {
    type: 'counter',
    help: 'Unexpected errors while handling one object or running one task. The object has an InternalError event.',
    labels: ['part', 'remote'],
  },
  api_requests_total: {
    type: 'counter',
    help: 'Requests to API servers, by HTTP status; 0 is no answer, and DisruptionBudget is an eviction that a budget forbids. The remote label is empty for home.',
    labels: ['remote', 'method', 'code'],
  },
  certificate_expiry_timestamp_seconds: {
    type: 'gauge',
    help: "When the certificate in use expires: the webhook's, or a virtual node's.",
    labels: ['certificate', 'remote'],
  },
  requeued_pods_total: {
    type: 'counter',
    help: 'Bound pods that gave up their room because they could not use it, by the reason on the pod.',
    labels: ['remote', 'reason'],
  },
  orphans_removed_total: {
    type: 'counter',
    help: 'Copies removed because their home pod was gone.',
    labels: ['remote'],
  },
} as const satisfies Record<string, MetricEntry>;
