// The chart's pod webhooks go by labels that a namespace gets together with its policy. A namespace that has just been
// created has neither, so each ClusterOffloading adds copies of those webhooks which go by its own selector.
import type { ClusterPolicy, ClusterPolicySpec } from '../api/cluster-policy.ts';
import { jsonKeyOf, sameJson, unlessEmpty } from '../api/equality.ts';
import { digestOf, GROUP, OFFLOADING_LABEL, POLICY_ADMITTED_ANNOTATION, WEBHOOK_CONFIGURATION } from '../api/names.ts';
import { timeMs, type WebhookConfiguration } from '../api/objects.ts';
import { namespaceLabelsFor } from '../api/policy.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { hasNewRules } from '../cache/teams.ts';
import type { KubeClient } from '../kube/client.ts';
import { watch, type Controller } from '../kube/controller.ts';
import { hasCode } from '../kube/errors.ts';
import type { Informer } from '../kube/informer.ts';
import { ClusterPolicies, WebhookConfigurations } from '../kube/kinds.ts';
import { matchesSelector } from '../matching/selectors.ts';
import { NAMESPACE_NAME_LABEL } from '../translation/cluster-dns.ts';
import { ADMISSION_MS, neverSelected } from '../translation/inheritance.ts';

type Webhook = NonNullable<WebhookConfiguration['webhooks']>[0];

/** The names of added webhooks are like `pods.ci.selected.spillway.dev`. */
const STORED = `.selected.${GROUP}`;
/** These serve a ClusterOffloading from its admission until it is seen to be stored. */
const PROVISIONAL = `.admitted.${GROUP}`;
/** The callers of a webhook are not authenticated, so they must not be able to add without bound, or to take any away. */
const MOST_PROVISIONAL = 16;
const MOST_CONFLICTS = 20;

const isProvisional = ({ name }: Webhook): boolean => name.endsWith(PROVISIONAL);
const isCharted = (webhook: Webhook): boolean => !webhook.name.endsWith(STORED) && !isProvisional(webhook);

function webhooksFor(spec: ClusterPolicySpec, suffix: string, all: Webhook[], ownNamespace: string): Webhook[] {
  const labels = Object.fromEntries(
    Object.entries(namespaceLabelsFor(spec.policy)).filter((entry): entry is [string, string] => entry[1] !== null),
  );
  const isForSuchNamespaces = ({ namespaceSelector }: Webhook) =>
    matchesSelector(labels, namespaceSelector) && !matchesSelector({}, namespaceSelector);
  const { matchLabels = {}, matchExpressions = [] } = spec.namespaceSelector;
  const namespaceSelector = {
    // The API server would drop an empty map or list, and the webhook would then never compare equal.
    matchExpressions: [
      ...Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] })),
      ...matchExpressions.map(({ key, operator, values }) => ({ key, operator, values: unlessEmpty(values) })),
      { key: OFFLOADING_LABEL, operator: 'DoesNotExist' },
      { key: NAMESPACE_NAME_LABEL, operator: 'NotIn', values: neverSelected(ownNamespace) },
    ],
  };
  return all
    .filter(isCharted)
    .filter(isForSuchNamespaces)
    .map((webhook) => ({
      ...webhook,
      name: `${webhook.name.split('.')[0]}.${suffix}`,
      namespaceSelector,
    }));
}

/**
 * The added webhooks come first. The API server asks the webhooks in order, so a pod whose namespace is labelled at that
 * very moment meets both kinds, and never neither.
 */
export function withWebhooksFor(
  clusterPolicies: ClusterPolicy[],
  webhooks: Webhook[],
  ownNamespace: string,
): Webhook[] {
  const added = clusterPolicies
    .flatMap(({ metadata, spec }) => webhooksFor(spec, metadata.name + STORED, webhooks, ownNamespace))
    .sort((first, second) => (first.name < second.name ? -1 : 1));
  return [...added, ...webhooks.filter(isCharted)];
}

export function withProvisionalWebhooks(spec: ClusterPolicySpec, webhooks: Webhook[], ownNamespace: string): Webhook[] {
  const added = webhooksFor(spec, digestOf(jsonKeyOf(spec)) + PROVISIONAL, webhooks, ownNamespace);
  const earlier = webhooks.filter((each) => isProvisional(each) && !added.some(({ name }) => name === each.name));
  return [...[...added, ...earlier].slice(0, MOST_PROVISIONAL), ...webhooks.filter((each) => !isProvisional(each))];
}

/** Adds the webhooks of a ClusterOffloading that is about to be stored, so that no pod created after it can miss them. */
export async function addWebhooksOf(spec: ClusterPolicySpec, client: KubeClient, ownNamespace: string) {
  for (let conflicts = 0; ; conflicts++) {
    const configuration = await client.get(WebhookConfigurations, { name: WEBHOOK_CONFIGURATION });
    if (!configuration) return;
    const webhooks = withProvisionalWebhooks(spec, configuration.webhooks ?? [], ownNamespace);
    const admitted = { [POLICY_ADMITTED_ANNOTATION]: new Date(client.clock.nowMs()).toISOString() };
    const metadata = { ...configuration.metadata, annotations: { ...configuration.metadata.annotations, ...admitted } };
    try {
      await client.replace(WebhookConfigurations, { ...configuration, metadata, webhooks });
      return;
    } catch (error) {
      if (!hasCode(error, 409) || conflicts === MOST_CONFLICTS) throw error;
    }
  }
}

/** Keeps the added webhooks in step with the ClusterOffloadings and with the chart. Every replica runs this. */
export function selectingWebhooksController(
  home: HomeCache,
  client: KubeClient,
  configurations: Informer<WebhookConfiguration>,
): Controller {
  const { clusterPolicies } = home.teams;
  return {
    name: 'selecting-webhooks',
    watches: [
      watch(configurations, () => WEBHOOK_CONFIGURATION),
      watch(clusterPolicies, (next, previous) => hasNewRules(next, previous) && WEBHOOK_CONFIGURATION),
    ],
    async reconcile() {
      const configuration = configurations.get(WEBHOOK_CONFIGURATION);
      if (!configuration || !clusterPolicies.hasEverListed) return undefined;
      const { metadata, webhooks: present = [] } = configuration;
      const freshMs = timeMs(metadata.annotations?.[POLICY_ADMITTED_ANNOTATION]) + ADMISSION_MS - client.clock.nowMs();
      const provisional = freshMs > 0 ? present.filter(isProvisional) : [];
      const wantedFor = (all: ClusterPolicy[]) => [...provisional, ...withWebhooksFor(all, present, home.namespace)];
      if (!sameJson(wantedFor([...clusterPolicies.values()]), present)) {
        // Replicas whose caches disagree would otherwise undo each other's writes.
        const webhooks = wantedFor(await client.list(ClusterPolicies));
        if (!sameJson(webhooks, present))
          configurations.assume(await client.replace(WebhookConfigurations, { ...configuration, webhooks }));
      }
      return provisional.length > 0 ? Math.min(freshMs, ADMISSION_MS) : undefined;
    },
  };
}
