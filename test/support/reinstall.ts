// Installs Spillway in a lab cluster that has none: in home after its etcd was wiped, or in a remote as a second home.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { POLICY_NAME, SCHEDULER_NAME } from '../../src/api/names.ts';
import { ClusterRoleBindings, pathOf, Policies, WebhookConfigurations } from '../../src/kube/kinds.ts';
import { KUBELET_CLIENT } from '../../src/lab/credentials.ts';
import * as install from '../../src/lab/install.ts';
import { wipeEtcd } from './etcd.ts';
import { MAIN, start } from './lab-process.ts';
import type { Lab, LabCluster } from './lab.ts';
import { apply } from './task-pages.ts';
import { eventually } from './waiting.ts';

const STARTING = { timeoutMs: 60_000 };

const kill = ({ child, done }) => child.kill('SIGKILL') && done;

async function applyManifests(cluster: LabCluster, webhookUrl: string, kubeconfigPath: string): Promise<void> {
  const { client } = cluster;
  const items = install.shippedManifests();
  for (const item of items) if (item.kind === WebhookConfigurations.kind) install.pointWebhooksAt(webhookUrl, item);
  await apply(cluster, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  const access = client.transport.access;
  writeFileSync(kubeconfigPath, await install.serviceAccountKubeconfig({ client, access }, 'spillway'));
}

function whenAdmitsPolicies({ client }: LabCluster) {
  const body = { apiVersion: Policies.apiVersion, kind: Policies.kind, metadata: { name: POLICY_NAME }, spec: {} };
  const path = pathOf(Policies, { namespace: 'default' });
  return eventually(() => client.call({ method: 'POST', path, query: { dryRun: 'All' }, body }), STARTING);
}

/** Leaves a new home with a new ID, in which Spillway runs and knows of no remote. */
export async function rebuildHome(lab: Lab): Promise<void> {
  const { pid, webhookUrl } = lab.info().spillway!;
  // A home that is lost says no goodbye.
  process.kill(pid!, 'SIGSTOP');
  await wipeEtcd(lab);
  await lab.home.client.create(ClusterRoleBindings, {
    metadata: { name: KUBELET_CLIENT },
    roleRef: { kind: 'ClusterRole', name: 'system:kubelet-api-admin' },
    subjects: [{ kind: 'User', name: KUBELET_CLIENT }],
  });
  await applyManifests(lab.home, webhookUrl, join(lab.dir, 'lab-state/spillway/kubeconfig'));
  // The lab starts both again, with the new token.
  for (const part of ['spillway', SCHEDULER_NAME]) process.kill(lab.info().pids[part]!, 'SIGKILL');
  await whenAdmitsPolicies(lab.home);
}

/** Makes one of the lab's remotes a home of its own. */
export async function startSecondHome(lab: Lab, cluster: LabCluster) {
  const { extenderUrl, webhookUrl, metricsUrl } = await install.freeEndpoints();
  const [kubeconfig, config] = ['kubeconfig', 'scheduler.yaml'].map((name) => join(lab.dir, `${cluster.name}-${name}`));
  await applyManifests(cluster, webhookUrl, kubeconfig);
  writeFileSync(config, install.schedulerConfig(kubeconfig, extenderUrl));
  const addresses = Object.entries({ extender: extenderUrl, webhook: webhookUrl, metrics: metricsUrl }).map(
    ([name, url]) => `--${name}-address=${new URL(url).host}`,
  );
  const flags = [`--kubeconfig=${kubeconfig}`, '--node-address=127.0.0.1', '--kubelet-port=0', ...addresses];
  const scheduler = start(join(dirname(lab.info().kubectl), 'kube-scheduler'), [
    `--config=${config}`,
    '--secure-port=0',
  ]);
  const run = () => start(process.execPath, [MAIN, 'run', ...flags]);
  let spillway = run();
  await whenAdmitsPolicies(cluster);
  return {
    kill: () => kill(spillway),
    restart: () => void (spillway = run()),
    stop: () => Promise.all([spillway, scheduler].map(kill)),
  };
}
