import { expect } from 'chai';
import { DEFAULT_NAMESPACE } from '../../src/api/names.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { kindOf, Leases, pathOf, Pods } from '../../src/kube/kinds.ts';
import { tokenFor } from '../support/accounts.ts';
import { succeeds } from '../support/lab-process.ts';
import { sharedLab } from '../support/lab.ts';
import { eventually } from '../support/waiting.ts';

const Levels = kindOf('flowcontrol.apiserver.k8s.io/v1', 'PriorityLevelConfiguration');
const lease = (namespace, name) => pathOf(Leases, { namespace, name });

describe('Priority and Fairness', () => {
  let lab;
  before(async () => (lab = await sharedLab()));

  /** The API server names the level in its answer, even if it refuses the request, as it does these empty ones. */
  async function levelOf(account, method, path) {
    const { client } = lab.home;
    const token = await tokenFor(client, { namespace: DEFAULT_NAMESPACE, name: account });
    const { transport } = new KubeClient({ cluster: client.transport.access.cluster, user: { token } });
    const reply = await transport.send({ method, path: `${path}?dryRun=All`, timeoutMs: 5000 });
    await reply.text();
    transport.disconnect();
    const uid = reply.headers['x-kubernetes-pf-prioritylevel-uid'];
    return (await client.list(Levels)).find(({ metadata }) => metadata.uid === uid)?.metadata.name;
  }

  for (const [what, account, method, path, level] of [
    ["another account's Lease", 'default', 'PUT', lease(DEFAULT_NAMESPACE, 'other'), 'workload-low'],
    [
      "Spillway's writes of pods",
      'spillway',
      'PUT',
      pathOf(Pods, { namespace: 'default', name: 'a' }, 'status'),
      'workload-low',
    ],
    ["the leader's renewal", 'spillway', 'PUT', lease(DEFAULT_NAMESPACE, 'spillway'), 'leader-election'],
    ["a standby's look at that Lease", 'spillway', 'GET', lease(DEFAULT_NAMESPACE, 'spillway'), 'leader-election'],
    [
      "the second scheduler's renewal",
      'spillway',
      'PUT',
      lease(DEFAULT_NAMESPACE, 'spillway-scheduler'),
      'leader-election',
    ],
    ["a virtual node's heartbeat", 'spillway', 'PATCH', lease('kube-node-lease', 'spillway-east'), 'node-high'],
    ["a gateway's heartbeat", 'spillway-gateway', 'PATCH', lease(DEFAULT_NAMESPACE, 'spillway-gateway-1'), 'node-high'],
  ])
    it(`serves ${what} at the level ${level}`, async () =>
      expect(await levelOf(account, method, path)).to.equal(level));

  it("has matched the running Spillway's own renewals to both schemas", () =>
    eventually(async () => {
      const { stdout } = await succeeds(lab.home.kubectl(['get', '--raw', '/metrics']));
      const dispatched = (schema) =>
        Number(
          new RegExp(`^apiserver_flowcontrol_dispatched_requests_total{flow_schema="${schema}".* (\\d+)$`, 'm').exec(
            stdout,
          )?.[1],
        );
      // The cases above account for three and two of them.
      expect(dispatched('spillway-leader-election')).to.be.above(3);
      expect(dispatched('spillway-heartbeats')).to.be.above(2);
    }));
});
