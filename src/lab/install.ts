import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse, parseAllDocuments, stringify } from 'yaml';
import {
  API_VERSION,
  CLUSTER_LABEL,
  DEFAULT_NAMESPACE,
  GATEWAY_NAME,
  POLICY_NAME,
  SCHEDULER_NAME,
  virtualNodeName,
} from '../api/names.ts';
import { conditionOf, type ConfigMap, type KubeObject, type WebhookConfiguration } from '../api/objects.ts';
import * as kinds from '../kube/kinds.ts';
import { kubeconfigOf } from '../kube/kubeconfig.ts';
import type { Cluster } from './control-plane.ts';
import { isSchedulable } from './kubelet/nodes.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { RELAY_IMAGE } from './real-node/relay-image.ts';
import { runBinary, type Site } from './site.ts';

const PACKAGE_ROOT = new URL('../../', import.meta.url);
const MAIN = fileURLToPath(new URL('dist/main.js', PACKAGE_ROOT));
const TOKEN_SECONDS = 365 * 86_400;
/** The lab runs these programs as processes. */
const WORKLOAD_KINDS = new Set(['Deployment', 'Service', 'PodDisruptionBudget']);

type Manifest = Required<KubeObject>;

export interface InstallOptions {
  endpoints: Endpoints;
  /** Home's own scheduler calls the extender, as with the chart's `scheduler.enabled=false`. */
  oneScheduler?: boolean;
  /** Added to `spillway run`. */
  extraArgs: string[];
}

export interface Endpoints {
  extenderUrl: string;
  webhookUrl: string;
  metricsUrl: string;
}

let parsedManifests: Manifest[] | undefined;

/** The file takes half a second to parse, so that is done once. Each caller gets a copy that it may change. */
export function shippedManifests(): Manifest[] {
  parsedManifests ??= parseAllDocuments(readFileSync(new URL('manifests/install.yaml', PACKAGE_ROOT), 'utf8'), {
    version: '1.1',
  })
    .map((document) => document.toJS() as Manifest)
    .filter((manifest) => !WORKLOAD_KINDS.has(manifest.kind));
  return structuredClone(parsedManifests);
}

export function pointWebhooksAt(webhookUrl: string, { webhooks = [] }: WebhookConfiguration): void {
  for (const webhook of webhooks) {
    webhook.clientConfig = { url: webhookUrl + (webhook.clientConfig.service?.path ?? '') };
  }
}

/** What the chart renders when there is no second scheduler. */
export function withoutSecondScheduler(manifests: Manifest[]): Manifest[] {
  for (const webhook of manifests.flatMap((manifest: WebhookConfiguration) => manifest.webhooks ?? []))
    webhook.matchConditions &&= webhook.matchConditions.filter(({ name }) => name !== 'may-need-a-change');
  return manifests.filter(({ metadata }) => !metadata.name.endsWith('-scheduler'));
}

function shippedSchedulerConfig(): { clientConnection?: object; extenders: object[] } {
  const configMap: ConfigMap | undefined = shippedManifests().find(
    ({ kind, metadata }) => kind === 'ConfigMap' && metadata.name === SCHEDULER_NAME,
  );
  return parse(configMap?.data?.['config.yaml'] ?? '') as { extenders: object[] };
}

/** What an admin adds to the configuration of home's own scheduler, so that it calls the extender. */
export function extenderSettings({ extenderUrl }: Endpoints): object {
  const { extenders } = shippedSchedulerConfig();
  return {
    percentageOfNodesToScore: 100,
    extenders: extenders.map((extender) => ({ ...extender, urlPrefix: extenderUrl, ignorable: true })),
  };
}

export function schedulerConfig(kubeconfig: string, extenderUrl: string): string {
  const config = shippedSchedulerConfig();
  return stringify({
    ...config,
    clientConnection: { ...config.clientConnection, kubeconfig },
    extenders: config.extenders.map((extender) => ({ ...extender, urlPrefix: extenderUrl })),
  });
}

export async function serviceAccountKubeconfig(
  { client, access }: Pick<Cluster, 'client' | 'access'>,
  name: string,
): Promise<string> {
  const { status } = await client.call<{ status: { token: string } }>({
    method: 'POST',
    path: kinds.pathOf(kinds.ServiceAccounts, { namespace: DEFAULT_NAMESPACE, name }, 'token'),
    body: { spec: { expirationSeconds: TOKEN_SECONDS } },
  });
  return stringify(kubeconfigOf({ cluster: access.cluster, user: { token: status.token } }, 'spillway'));
}

export async function freeEndpoints(): Promise<Endpoints> {
  const address = async () => `${LOOPBACK}:${await freePort()}`;
  return {
    extenderUrl: `http://${await address()}`,
    webhookUrl: `https://${await address()}`,
    metricsUrl: `http://${await address()}/metrics`,
  };
}

/** The CRDs come first, as with Helm, since an admission policy has RemoteClusters as its parameters. */
async function applyManifests(site: Site, { client }: Cluster, manifests: Manifest[]): Promise<void> {
  const isDefinition = ({ kind }: Manifest) => kind === 'CustomResourceDefinition';
  const create = (manifest: Manifest) => client.create(kinds.kindOf(manifest.apiVersion, manifest.kind), manifest);
  await Promise.all(manifests.filter(isDefinition).map(create));
  await site.supervisor.waitFor('the CRDs', () =>
    Promise.all([client.list(kinds.RemoteClusters), client.list(kinds.Policies)]),
  );
  for (const manifest of manifests.filter((each) => !isDefinition(each))) await create(manifest);
}

/** Applies the shipped manifests, then runs Spillway and the second scheduler under the shipped ServiceAccount. */
export async function installSpillway(site: Site, home: Cluster, options: InstallOptions): Promise<void> {
  const { endpoints, oneScheduler, extraArgs } = options;
  const manifests = oneScheduler ? withoutSecondScheduler(shippedManifests()) : shippedManifests();
  for (const manifest of manifests)
    if (manifest.kind === kinds.WebhookConfigurations.kind) pointWebhooksAt(endpoints.webhookUrl, manifest);
  await applyManifests(site, home, manifests);

  const kubeconfig = site.folder.writeState('spillway/kubeconfig', await serviceAccountKubeconfig(home, 'spillway'));
  const flags = {
    kubeconfig,
    'extender-address': new URL(endpoints.extenderUrl).host,
    'webhook-address': new URL(endpoints.webhookUrl).host,
    'metrics-address': new URL(endpoints.metricsUrl).host,
    'node-address': LOOPBACK,
    'kubelet-port': '0',
    'relay-image': RELAY_IMAGE,
    'log-level': 'info',
  };
  site.supervisor.keepRunning({
    name: 'spillway',
    command: process.execPath,
    args: [
      MAIN,
      'run',
      ...Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, value]),
      ...(oneScheduler ? ['--scheduler-name='] : []),
      ...extraArgs,
    ],
  });
  if (oneScheduler) return;
  const config = schedulerConfig(kubeconfig, endpoints.extenderUrl);
  runBinary(site, SCHEDULER_NAME, 'kube-scheduler', {
    config: site.folder.writeState('spillway/scheduler.yaml', config),
    'secure-port': 0,
  });
}

export interface LabGateway {
  /** It is the host's end of the link to a real node, which that node's pods can reach. */
  address: string;
  metricsUrl: string;
}

/** Runs one gateway, under the shipped ServiceAccount. */
export async function startGateway(site: Site, home: Cluster, address: string): Promise<LabGateway> {
  const kubeconfig = site.folder.writeState(
    'spillway/gateway.kubeconfig',
    await serviceAccountKubeconfig(home, GATEWAY_NAME),
  );
  const metricsAddress = `${LOOPBACK}:${await freePort()}`;
  const flags = ['--kubeconfig', kubeconfig, '--address', address, '--metrics-address', metricsAddress];
  site.supervisor.keepRunning({ name: 'gateway', command: process.execPath, args: [MAIN, 'gateway', ...flags] });
  return { address, metricsUrl: `http://${metricsAddress}/metrics` };
}

export async function registerRemote(
  { client }: Cluster,
  { name, kubeconfig }: Cluster,
  homeApiServer?: string,
): Promise<void> {
  await client.create(kinds.Secrets, {
    // With this label, `remote remove` deletes the Secret, and the name can be used again.
    metadata: { name, namespace: DEFAULT_NAMESPACE, labels: { [CLUSTER_LABEL]: name } },
    data: { kubeconfig: readFileSync(kubeconfig, 'base64') },
  });
  const remote = { metadata: { name }, spec: { kubeconfigSecretRef: { name, key: 'kubeconfig' }, homeApiServer } };
  await client.create<KubeObject>(kinds.RemoteClusters, remote);
}

export async function whenSpillwayServes(
  { supervisor }: Site,
  { client }: Cluster,
  remotes: string[],
  { endpoints: { metricsUrl }, oneScheduler }: InstallOptions,
): Promise<void> {
  await supervisor.waitFor("Spillway's /readyz", async () => {
    const response = await fetch(new URL('/readyz', metricsUrl), { signal: supervisor.signal });
    if (!response.ok) throw new Error(await response.text());
    return true;
  });
  for (const name of remotes) {
    await supervisor.waitFor(`the RemoteCluster ${name} to be Ready`, async () => {
      const ready = conditionOf(await client.get(kinds.RemoteClusters, { name }), 'Ready');
      if (ready?.status === 'False') throw new Error(ready.message);
      return ready?.status === 'True';
    });
    await supervisor.waitFor(`the node ${virtualNodeName(name)} to be Ready`, async () =>
      isSchedulable(await client.get(kinds.Nodes, { name: virtualNodeName(name) })),
    );
  }
  await supervisor.waitFor('the second scheduler to lead', async () => {
    const lease = await client.get(kinds.Leases, { namespace: DEFAULT_NAMESPACE, name: SCHEDULER_NAME });
    return oneScheduler || lease?.spec?.holderIdentity;
  });
  await supervisor.waitFor('the webhook to admit a policy', () =>
    client.call({
      method: 'POST',
      path: kinds.pathOf(kinds.Policies, { namespace: 'default' }),
      query: { dryRun: 'All' },
      body: { apiVersion: API_VERSION, kind: kinds.Policies.kind, metadata: { name: POLICY_NAME }, spec: {} },
    }),
  );
}
