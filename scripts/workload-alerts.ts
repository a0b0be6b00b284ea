// The alerts about what tenants run. Those about Spillway's own health are in health-alerts.ts.
import type { Alert } from './alerts.ts';
import { budgetShare, gauge, increase, rate } from './queries.ts';

const by = 'remote';
const spendRate = rate('spend_total', { by: 'namespace', over: '30m' });
const storage = { where: 'resource="storage"', by: 'scope, name' };

export const WORKLOAD_ALERTS: Alert[] = [
  {
    name: 'SpillwaySpendRising',
    severity: 'warning',
    expr: `${spendRate} > 2 * max_over_time(${spendRate}[7d:10m] offset 1h)`,
    for: '15m',
    summary: 'A namespace spends over twice as fast as at any time in the last week.',
    description: 'Run "spillway pods -n {namespace}" to see what runs, and at what price.',
    impact:
      'It may be a new workload, or one that has run away. A namespace that starts to spend sets this off once too.',
    steps: [
      'Run `spillway status -n NAMESPACE` for its hourly price on each remote.',
      "To cap it, set the policy's [`budget`](policies.md#budgets).",
      'To alert on a fixed amount instead, see [spend](monitoring.md#spend).',
    ],
  },
  {
    name: 'SpillwayQueueStalled',
    severity: 'info',
    expr: `${gauge('queued_pods')} > 0 unless ${increase('pod_start_duration_seconds_count', { over: '15m' })} > 0`,
    for: '1h',
    summary: 'Pods have waited in the queue for an hour, and no offloaded pod has started.',
    description: 'Run "spillway status", which gives the reason for each pod and the room on each remote.',
    impact: 'Work is delayed. A pod that is larger than every node waits for ever.',
    steps: ["Compare the pods' requests with the largest pod that `spillway status` shows for each remote."],
  },
  {
    name: 'SpillwayGangsWaiting',
    severity: 'info',
    expr: `${gauge('gangs_waiting', { by: 'reason' })} > 0`,
    for: '1h',
    summary: 'Gangs have waited for an hour.',
    description: 'Gangs wait with the reason {reason}. Run "spillway status" to see which.',
    impact: 'None of their members runs. Smaller pods may keep taking the room that they need.',
    steps: ['Look the reason up in [why a gang waits](gangs.md#why-a-gang-waits).'],
  },
  {
    name: 'SpillwayPreemptionsFrequent',
    severity: 'warning',
    expr: `${increase('preemptions_total', { by, over: '1h' })} > 10`,
    for: '15m',
    summary: 'Pods on a remote are preempted often.',
    description: 'Room was made on {remote} by preemption more than ten times in an hour.',
    impact: 'The work that the preempted pods had done is lost, and has been paid for.',
    steps: [
      'List the victims: `kubectl get events -A --field-selector reason=Preempted`.',
      'Add room, or limit who may use a high priority. `spillway doctor` names namespaces that have no such limit.',
    ],
  },
  {
    name: 'SpillwayReturnsFailing',
    severity: 'warning',
    expr: `${increase('returns_total', { where: 'result="failed"', by, over: '1h' })} >= 3`,
    for: '5m',
    summary: 'Pods that were evicted to return home do not get there.',
    description:
      'The replacements of pods from {remote} did not land at home. Their ReplicaSets have a ReturnFailed event.',
    impact: 'Each try restarts a pod for nothing. The tries for one ReplicaSet become rarer.',
    steps: ["See what takes home's room, or set the policy's [`returnAfter`](services.md#returning-home) to `Never`."],
  },
  {
    name: 'SpillwayStorageBudgetNearlySpent',
    severity: 'info',
    expr: `${budgetShare(storage)} > 0.9`,
    for: '15m',
    summary: 'Volumes take up over 90% of a storage budget.',
    description: 'The {scope} {name} is near its storage budget. Run "spillway status" to list the volumes.',
    impact: 'Pods that need a new volume will wait, and volumes cannot grow. Storage is not freed when pods finish.',
    steps: ['Delete the claims and retained volumes that are no longer needed, or raise `storage` in the budget.'],
  },
];
