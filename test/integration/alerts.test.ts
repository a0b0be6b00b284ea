import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { ROOT } from '../support/lab-process.ts';
import { expectPromtoolToPass, needPrometheus, RULES_FILE } from '../support/prometheus.ts';

const DAY = 86_400;
const flat = (value) => `${value}+0x90`;
const rising = (perMinute) => `0+${perMinute}x90`;
const outage = { 'remote_up{remote="east"}': flat(0) };
/** Of 100 requests a minute, that many fall between the two bounds. */
const latency = (metric, label, low, high, slow) => ({
  [`${metric}_bucket{${label},le="${low}"}`]: rising(100 - slow),
  [`${metric}_bucket{${label},le="${high}"}`]: rising(100),
  [`${metric}_bucket{${label},le="+Inf"}`]: rising(100),
});
const storageBudget = (used) => ({
  'budget_limit{scope="namespace",name="team",resource="storage"}': flat(100),
  'budget_used{scope="namespace",name="team",resource="storage"}': flat(used),
});
const renewing = (dueSeconds, expirySeconds) => ({
  'credential_renewal_timestamp_seconds{remote="east"}': flat(dueSeconds),
  'credential_expiry_timestamp_seconds{remote="east"}': flat(expirySeconds),
});
const pending = { 'pods{remote="east",phase="Pending"}': flat(2) };
const retrying = { 'queue_retries_total{remote="east",queue="pods"}': rising(1) };
const failing = {
  'api_requests_total{remote="east",code="200"}': rising(80),
  // Any two of these are too rare to fire the alert, so it fires only if all three count.
  'api_requests_total{remote="east",code="0"}': rising(4),
  'api_requests_total{remote="east",code="429"}': rising(4),
  'api_requests_total{remote="east",code="503"}': rising(4),
};

/** With the `trouble` series, sampled each minute, the alert begins to fire at that minute. With any of `calm`, not. */
const cases = {
  SpillwayDown: {
    trouble: { leader: '1 1 stale' },
    minute: 7,
    labels: {},
    calm: [{ 'leader{instance="a"}': '1 stale', 'leader{instance="b"}': flat(1) }],
  },
  SpillwayTunnelDown: {
    trouble: { 'tunnel_up{remote="east"}': flat(0) },
    minute: 2,
    labels: { remote: 'east' },
    calm: [{ 'tunnel_up{remote="east"}': '1 0 1 1' }, { 'tunnel_up{remote="east"}': flat(0), ...outage }],
  },
  SpillwayRelaysDown: {
    trouble: { 'tunnel_namespaces{remote="east",state="down"}': flat(1) },
    minute: 5,
    labels: { remote: 'east' },
    calm: [
      { 'tunnel_namespaces{remote="east",state="up"}': flat(1) },
      { 'tunnel_namespaces{remote="east",state="down"}': flat(1), ...outage },
    ],
  },
  SpillwayTunnelSlow: {
    trouble: { 'tunnel_round_trip_seconds{remote="east"}': flat(0.8) },
    minute: 10,
    labels: { remote: 'east' },
    calm: [{ 'tunnel_round_trip_seconds{remote="east"}': flat(0.3) }],
  },
  SpillwayTunnelFull: {
    trouble: { 'tunnel_connections_total{remote="east",result="TooMany"}': rising(1) },
    minute: 6,
    labels: { remote: 'east' },
    calm: [{ 'tunnel_connections_total{remote="east",result="NotOpen"}': rising(1) }],
  },
  SpillwayNoLeader: {
    trouble: { 'leader{instance="a"}': flat(0), 'leader{instance="b"}': flat(0) },
    minute: 2,
    labels: {},
    calm: [{ 'leader{instance="a"}': flat(0), 'leader{instance="b"}': flat(1) }, { leader: '1 0 1 1' }],
  },
  SpillwayRemoteDown: {
    trouble: {
      'remote_up{remote="east",instance="a"}': flat(0),
      'remote_up{remote="east",instance="b"}': flat(0),
      'remote_up{remote="west",instance="a"}': flat(1),
    },
    minute: 2,
    labels: { remote: 'east' },
    calm: [{ 'remote_up{remote="east",instance="a"}': flat(0), 'remote_up{remote="east",instance="b"}': flat(1) }],
  },
  SpillwayReplicaCutOff: {
    trouble: { 'remote_up{remote="east",instance="a"}': flat(0), 'remote_up{remote="east",instance="b"}': flat(1) },
    minute: 5,
    labels: { remote: 'east', instance: 'a' },
    calm: [outage],
  },
  SpillwayCredentialExpiring: {
    trouble: { 'credential_expiry_timestamp_seconds{remote="east"}': flat(6 * DAY) },
    minute: 15,
    labels: { remote: 'east' },
    calm: [{ 'credential_expiry_timestamp_seconds{remote="east"}': flat(8 * DAY) }, renewing(DAY / 3, DAY)],
  },
  // A token that lasts for an hour is due after 20 minutes, and the alert leaves nearly half of its life to act in.
  SpillwayCredentialNotRenewed: {
    trouble: renewing(1200, 3600),
    minute: 32,
    labels: { remote: 'east' },
    calm: [
      renewing(10 * DAY, 30 * DAY),
      {
        'credential_renewal_timestamp_seconds{remote="east"}': '1200+60x90',
        'credential_expiry_timestamp_seconds{remote="east"}': '3600+60x90',
      },
    ],
  },
  SpillwayCertificateExpiring: {
    trouble: {
      'certificate_expiry_timestamp_seconds{certificate="webhook",instance="a"}': flat(6 * DAY),
      'certificate_expiry_timestamp_seconds{certificate="webhook",instance="b"}': flat(300 * DAY),
    },
    minute: 60,
    labels: { certificate: 'webhook' },
    calm: [{ 'certificate_expiry_timestamp_seconds{certificate="webhook"}': flat(8 * DAY) }],
  },
  SpillwayPodsNotStarting: {
    trouble: { ...pending, 'pod_start_duration_seconds_count{remote="east"}': flat(7) },
    minute: 20,
    labels: { remote: 'east' },
    calm: [
      { ...pending, 'pod_start_duration_seconds_count{remote="east"}': rising(1) },
      { ...pending, ...outage },
    ],
  },
  SpillwayPodsDisrupted: {
    trouble: { 'pods_disrupted_total{remote="east",reason="CopyLost"}': '0+0x19 4+0x30' },
    minute: 25,
    labels: { remote: 'east', reason: 'CopyLost' },
    calm: [
      { 'pods_disrupted_total{remote="east",reason="CopyLost"}': '0+0x19 1+0x30' },
      { 'pods_disrupted_total{remote="east",reason="RemoteRemoved"}': '0+0x19 4+0x30' },
    ],
  },
  SpillwayPodsGated: {
    trouble: { 'gated_pods{home_namespace="team"}': flat(3) },
    minute: 60,
    labels: { home_namespace: 'team' },
    calm: [{ 'gated_pods{home_namespace="team"}': '3+0x30 0 3+0x40' }],
  },
  SpillwayExtenderSlow: {
    trouble: latency('extender_request_duration_seconds', 'verb="filter"', 0.25, 1, 5),
    minute: 16,
    labels: { verb: 'filter' },
    calm: [latency('extender_request_duration_seconds', 'verb="filter"', 0.25, 1, 0.5)],
  },
  SpillwayWebhookSlow: {
    trouble: latency('webhook_request_duration_seconds', 'webhook="pods"', 1, 5, 5),
    minute: 11,
    labels: { webhook: 'pods' },
    calm: [latency('webhook_request_duration_seconds', 'webhook="pods"', 1, 5, 0.5)],
  },
  SpillwayWatchStale: {
    trouble: { 'watch_age_seconds{kind="Pod"}': rising(60), ...outage },
    minute: 11,
    labels: { remote: '(home)', kind: 'Pod' },
    calm: [
      { 'watch_age_seconds{kind="Pod"}': flat(90) },
      { 'watch_age_seconds{remote="east",kind="Pod"}': rising(60), ...outage },
    ],
  },
  SpillwayApiErrors: {
    trouble: failing,
    minute: 16,
    labels: { remote: 'east' },
    calm: [
      { 'api_requests_total{remote="east",code="404"}': rising(50) },
      { 'api_requests_total{code="DisruptionBudget"}': rising(50) },
      { ...failing, ...outage },
    ],
  },
  SpillwayReconcileFailing: {
    trouble: retrying,
    minute: 31,
    labels: { remote: 'east', queue: 'pods' },
    calm: [{ 'queue_retries_total{remote="east",queue="pods"}': '0 5+0x60' }, { ...retrying, ...outage }],
  },
  SpillwaySpendRising: {
    trouble: { 'spend_total{namespace="team",remote="east"}': '0+0x89 0+10x60' },
    minute: 106,
    labels: { namespace: 'team' },
    calm: [{ 'spend_total{namespace="team",remote="east"}': '0+10x89 900+15x60' }],
  },
  SpillwayQueueStalled: {
    trouble: { queued_pods: flat(5), 'pod_start_duration_seconds_count{remote="east"}': flat(7) },
    minute: 60,
    labels: {},
    calm: [{ queued_pods: flat(5), 'pod_start_duration_seconds_count{remote="east"}': rising(1) }],
  },
  SpillwayGangsWaiting: {
    trouble: { 'gangs_waiting{reason="WaitingForRoom"}': flat(1), 'gangs_waiting{reason="GangGated"}': flat(0) },
    minute: 60,
    labels: { reason: 'WaitingForRoom' },
    calm: [{ 'gangs_waiting{reason="WaitingForRoom"}': '1+0x30 0 1+0x40' }],
  },
  SpillwayPreemptionsFrequent: {
    trouble: { 'preemptions_total{remote="east"}': '0+0x59 12+0x30' },
    minute: 75,
    labels: { remote: 'east' },
    calm: [{ 'preemptions_total{remote="east"}': '0+0x59 5+0x30' }],
  },
  SpillwayReturnsFailing: {
    trouble: { 'returns_total{remote="east",result="failed"}': '0+0x59 4+0x30' },
    minute: 65,
    labels: { remote: 'east' },
    calm: [{ 'returns_total{remote="east",result="home"}': rising(1) }],
  },
  SpillwayStorageBudgetNearlySpent: {
    trouble: storageBudget(95),
    minute: 15,
    labels: { scope: 'namespace', name: 'team' },
    calm: [storageBudget(80)],
  },
  SpillwayQueueBacklog: {
    trouble: { 'queue_depth{remote="east",queue="pods"}': flat(101) },
    minute: 15,
    labels: { remote: 'east', queue: 'pods' },
    calm: [{ 'queue_depth{remote="east",queue="pods"}': '900+0x5 0+0x30' }],
  },
};

const rules = parse(readFileSync(RULES_FILE, 'utf8')).groups.flatMap((group) => group.rules);

function promtoolTests(alertname, { trouble, minute, labels, calm }) {
  const rule = rules.find(({ alert }) => alert === alertname);
  const description = rule.annotations.description.replaceAll(/{{ \$labels\.(\w+) }}/g, (_, name) => labels[name]);
  const firing = { exp_labels: { ...labels, ...rule.labels }, exp_annotations: { ...rule.annotations, description } };
  const at = (time, ...exp_alerts) => ({ eval_time: `${time}m`, alertname, exp_alerts });
  const given = (samples, ...alert_rule_test) => ({
    interval: '1m',
    input_series: Object.entries(samples).map(([name, values]) => ({ series: `spillway_${name}`, values })),
    alert_rule_test,
  });
  return [
    given(trouble, at(minute - 1), at(minute, firing)),
    ...calm.map((samples) => given(samples, at(minute), at(minute + 1))),
  ];
}

describe('the alerts', () => {
  it('each have a case here, a severity, a delay and an entry in the runbook', () => {
    expect(rules.map(({ alert }) => alert)).to.have.members(Object.keys(cases));
    for (const rule of rules) {
      expect(rule.labels.severity).to.be.oneOf(['critical', 'warning', 'info']);
      expect(rule.for).to.match(/^[1-9]\d*[mh]$/);
      const [page, anchor] = rule.annotations.runbook_url.split('#');
      expect(readFileSync(join(ROOT, page), 'utf8').toLowerCase()).to.include(`\n## ${anchor}\n`);
    }
  });

  describe('under promtool', () => {
    let dir;
    before(function () {
      needPrometheus(this);
      dir = mkdtempSync(join(tmpdir(), 'spillway-alerts-'));
    });
    after(() => dir && rmSync(dir, { recursive: true }));

    it('are valid', () => expectPromtoolToPass(['check', 'rules', '--lint-fatal', RULES_FILE]));

    for (const [name, scenario] of Object.entries(cases)) {
      it(`${name} fires on time, and only in trouble`, () => {
        const file = join(dir, `${name}.yaml`);
        writeFileSync(file, JSON.stringify({ rule_files: [RULES_FILE], tests: promtoolTests(name, scenario) }));
        return expectPromtoolToPass(['test', 'rules', file]);
      });
    }
  });
});
