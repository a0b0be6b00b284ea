// The chart's values, from which its values.yaml, its schema and their reference page are all made.
import { Document, isMap, isScalar } from 'yaml';
import { z } from 'zod';
import { LOG_LEVELS } from '../src/telemetry/logger.ts';
import { code, page, table } from './markdown.ts';
import { generatedNotice } from './notice.ts';

const value = (schema: z.ZodType, standard: unknown, description: string) =>
  schema.optional().meta({ description, default: standard });
const group = (shape: Record<string, z.ZodType>) => z.strictObject(shape);

const NAME = /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/;
const strings = z.record(z.string(), z.string());
const objects = z.array(z.looseObject({}));
const amounts = z.record(z.string(), z.union([z.string(), z.number()])).optional();

const image = (repository: string, what: string, tag: string) =>
  group({
    repository: value(z.string().min(1), repository, what),
    tag: value(z.string(), '', `Its tag. Empty means ${tag}.`),
    digest: value(z.string().regex(/^(sha256:[0-9a-f]{64})?$/), '', 'Its digest, which wins over any tag.'),
    pullPolicy: value(z.enum(['Always', 'IfNotPresent', 'Never']), 'IfNotPresent', 'When to pull it.'),
  });

const port = (standard: number, description: string) => value(z.int().min(1024).max(65_535), standard, description);

const resources = (memory: string, whose: string) =>
  value(
    group({ requests: amounts, limits: amounts }),
    { requests: { cpu: '100m', memory } },
    `${whose} resources. With a CPU limit, OpenShift's workload partitioning may skip the pod.`,
  );

const values = group({
  image: image('spillway', 'Where you pushed the image built from the Dockerfile.', "the chart's appVersion"),
  imagePullSecrets: value(z.array(group({ name: z.string() })), [], 'Secrets for pulling both images, each as `name`.'),
  replicas: value(z.int().min(1), 2, 'Every replica serves the webhooks and the extender; one leads.'),
  logLevel: value(z.enum(LOG_LEVELS), 'info', 'The least severe level to log.'),
  extraArgs: value(z.array(z.string()), [], 'More flags for `spillway run`.'),
  extraEnv: value(objects, [], 'More environment variables for Spillway and its gateways, such as `HTTPS_PROXY`.'),
  extraVolumes: value(objects, [], 'More volumes for the pods, such as a CA bundle or a credential plugin.'),
  extraVolumeMounts: value(objects, [], 'Where Spillway and its gateways mount them.'),
  serviceAccount: group({
    annotations: value(strings, {}, "Annotations for Spillway's and the gateways' accounts, such as a cloud role."),
  }),
  resources: resources('256Mi', "Spillway's"),
  podSecurityContext: value(
    z.looseObject({}),
    { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: 'RuntimeDefault' } },
    "The pods' security context. On OpenShift, set `runAsUser` to null.",
  ),
  podLabels: value(strings, {}, 'More labels for the pods.'),
  podAnnotations: value(strings, {}, 'More annotations for the pods.'),
  nodeSelector: value(strings, {}, 'Which nodes the pods may use. Virtual nodes are always excluded.'),
  tolerations: value(objects, [], "The pods' tolerations."),
  affinity: value(
    z.looseObject({}),
    {},
    "The pods' affinity. Virtual nodes stay excluded. A `podAntiAffinity` replaces the default, which prefers different nodes.",
  ),
  topologySpreadConstraints: value(
    objects,
    [],
    "The pods' spread constraints. One with no `labelSelector` counts the pods of the same Deployment.",
  ),
  hostNetwork: value(
    z.boolean(),
    false,
    "Run the replicas on their nodes' network, for an API server that cannot reach pods. Each needs a node of its own.",
  ),
  hostPorts: group({
    webhook: port(9443, "Under `hostNetwork`: the webhooks' port."),
    metrics: port(8080, 'Under `hostNetwork`: the port of the metrics and probes.'),
    extender: port(8888, "Under `hostNetwork`: the extender's port."),
    kubelet: port(
      10_350,
      "Under `hostNetwork`: the first of the virtual nodes' ports, above those of Kubernetes itself.",
    ),
  }),
  priorityClassName: value(
    z.string(),
    '',
    "The pods' PriorityClass, which must outrank every tenant's. Empty means `system-cluster-critical`.",
  ),
  runtimeClassAliases: value(
    z.array(z.string().regex(NAME)),
    [],
    'More RuntimeClasses that force a pod to a remote, such as `liqo`.',
  ),
  daemonSetControllers: value(
    z.array(z.string().min(1)),
    [],
    'More users whose DaemonSet pods stay at home, such as `system:serviceaccount:kruise-system:kruise-manager`.',
  ),
  clusterDomain: value(
    z.string().regex(NAME),
    'cluster.local',
    "Home's cluster domain, under which copies behind a tunnel find its Services.",
  ),
  gateway: group({
    replicas: value(
      z.int().min(0),
      2,
      "The gateways carry every tunnel's traffic. With 0, no remote can have a tunnel.",
    ),
    resources: value(
      group({ requests: amounts, limits: amounts }),
      { requests: { cpu: '100m', memory: '128Mi' } },
      "Each gateway's resources.",
    ),
    affinity: value(z.looseObject({}), {}, "The gateways' own affinity. Empty means `affinity`."),
  }),
  scheduler: group({
    enabled: value(
      z.boolean(),
      true,
      'Run a stock kube-scheduler in each pod. If false, add the extender to your own.',
    ),
    image: image('registry.k8s.io/kube-scheduler', 'The image of kube-scheduler.', "the cluster's version"),
    resources: resources('128Mi', "The scheduler's"),
  }),
  extender: group({
    tlsSecret: value(
      z.string().regex(NAME),
      'spillway-extender-tls',
      "With no second scheduler: your Secret with `tls.crt`, `tls.key`, and the scheduler's authority as `ca.crt`.",
    ),
    schedulerNames: value(
      z.array(z.string().min(1)),
      [],
      'More schedulers of your own that call the extender. Pods of any other scheduler leave home only if they must.',
    ),
    clusterIP: value(z.string(), '', 'With no second scheduler: a fixed address for the Service `spillway-extender`.'),
  }),
  kubelet: group({
    signer: value(
      z.string().regex(/^([a-z0-9.-]+\/[a-z0-9.-]+)?$/),
      '',
      "The signer of the virtual nodes' certificates, such as `kubernetes.io/kubelet-serving`. Empty means self-signed.",
    ),
    approve: value(z.boolean(), true, 'Let Spillway approve requests to that signer. If false, someone else must.'),
  }),
  networkPolicy: group({
    enabled: value(z.boolean(), true, 'Close the metrics port, which names every tenant, to offloaded namespaces.'),
    metricsFrom: value(
      objects,
      [],
      'More NetworkPolicy peers that may scrape it, such as the `ipBlock` of a Prometheus outside the pod network.',
    ),
    exposeHostMetrics: value(
      z.boolean(),
      false,
      'Under `hostNetwork`, where no NetworkPolicy applies: serve the metrics to all who reach the node, and not only on its loopback.',
    ),
  }),
  flowSchemas: group({
    enabled: value(
      z.boolean(),
      true,
      "Have an overloaded API server serve Spillway's Leases as it does Kubernetes' own.",
    ),
  }),
  dashboards: group({
    enabled: value(z.boolean(), false, "Create a ConfigMap for each dashboard, for Grafana's sidecar."),
    namespace: value(z.string(), '', "Their namespace. Empty means the release's."),
    labels: value(strings, {}, 'The labels by which the sidecar selects them. Empty means `grafana_dashboard: "1"`.'),
    annotations: value(strings, {}, 'Their annotations, such as the one that names a folder.'),
  }),
  serviceMonitor: group({
    enabled: value(z.boolean(), false, 'Create a ServiceMonitor for the Prometheus Operator.'),
    interval: value(z.string().regex(/^(\d+(ms|s|m|h))+$/), '30s', 'How often to scrape.'),
    labels: value(strings, {}, 'The labels by which your Prometheus selects it.'),
  }),
  prometheusRule: group({
    enabled: value(z.boolean(), false, 'Create a PrometheusRule with the alerts.'),
    labels: value(strings, {}, 'The labels by which your Prometheus selects it.'),
  }),
});

// Helm hands `global` to any chart that is another's dependency. Under `--reuse-values`, an upgrade lacks the groups
// that are new, so none is required.
const schema = z.toJSONSchema(values.extend({ global: z.looseObject({}) }).partial(), { target: 'draft-7' });

function leaves(node: z.ZodType, path: string[]): { path: string[]; standard: unknown; description: string }[] {
  if (node instanceof z.ZodObject) {
    return Object.entries<z.ZodType>(node.shape).flatMap(([key, child]) => leaves(child, [...path, key]));
  }
  return [{ path, standard: node.meta()?.default, description: node.description ?? '' }];
}

function commentedDefaults(): string {
  const document = new Document({});
  document.commentBefore = ` ${generatedNotice()}`;
  for (const { path, standard, description } of leaves(values, [])) {
    document.setIn(path, document.createNode(standard));
    const parent = document.getIn(path.slice(0, -1));
    const pair = isMap(parent) ? parent.items.at(-1) : undefined;
    if (!pair) continue;
    const key = isScalar(pair.key) ? pair.key : document.createNode(pair.key);
    pair.key = Object.assign(key, { commentBefore: ` ${description}` });
  }
  return document.toString();
}

const rows = leaves(values, []).map(({ path, standard, description }) => [
  code(path.join('.')),
  code(JSON.stringify(standard)),
  description,
]);

export const chartValueFiles = {
  'manifests/chart/values.yaml': commentedDefaults(),
  'manifests/chart/values.schema.json': `${JSON.stringify(schema, null, 2)}\n`,
  'docs/reference/chart-values.md': page(
    'Chart values',
    'The values of [the Helm chart](../install.md). Its schema refuses any other.',
    table(['Value', 'Default', 'Meaning'], rows),
  ),
};
