// The chart's pod webhooks go by labels that a namespace gets together with its policy. A namespace that has just been
// created has neither, so each ClusterOffloading adds copies of those webhooks which go by its own selector.
import type { ClusterPolicy } from '../api/cluster-policy.ts';
import { sameJson, unlessEmpty } from '../api/equality.ts';
import { GROUP, OFFLOADING_LABEL, POLICY_ADMITTED_ANNOTATION, WEBHOOK_CONFIGURATION } from '../api/names.ts';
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

const SUFFIX = `.selected.${GROUP}`;
const MOST_CONFLICTS = 20;

/** The ClusterOffloading that a webhook was added for. Its name is like `pods.ci.selected.spillway.dev`. */
const servedBy = ({ name }: Webhook): string | undefined =>
  name.endsWith(SUFFIX) ? name.slice(name.indexOf('.') + 1, -SUFFIX.length) : undefined;

function webhooksFor({ metadata, spec }: ClusterPolicy, charted: Webhook[], ownNamespace: string): Webhook[] {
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
  return charted.filter(isForSuchNamespaces).map((webhook) => ({
    ...webhook,
    name: `${webhook.name.split('.')[0]}.${metadata.name}${SUFFIX}`,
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
  isKept: (clusterPolicy: string) => boolean = () => false,
): Webhook[] {
  const charted = webhooks.filter((webhook) => servedBy(webhook) === undefined);
  const kept = webhooks.filter((webhook) => !charted.includes(webhook) && isKept(servedBy(webhook) as string));
  const added = clusterPolicies.flatMap((each) => webhooksFor(each, charted, ownNamespace));
  return [...[...kept, ...added].sort((first, second) => (first.name < second.name ? -1 : 1)), ...charted];
}

/** Adds the webhooks of a ClusterOffloading that is about to be stored, so that no pod created after it can miss them. */
export async function addWebhooksOf(clusterPolicy: ClusterPolicy, client: KubeClient, ownNamespace: string) {
  const isOther = (name: string) => name !== clusterPolicy.metadata.name;
  for (let conflicts = 0; ; conflicts++) {
    const configuration = await client.get(WebhookConfigurations, { name: WEBHOOK_CONFIGURATION });
    if (!configuration) return;
    const webhooks = withWebhooksFor([clusterPolicy], configuration.webhooks ?? [], ownNamespace, isOther);
    if (sameJson(webhooks, configuration.webhooks)) return;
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
      const wantedFor = (all: ClusterPolicy[]) => withWebhooksFor(all, configuration.webhooks ?? [], home.namespace);
      if (sameJson(wantedFor([...clusterPolicies.values()]), configuration.webhooks)) return undefined;
      // The difference may be that of a ClusterOffloading which has been admitted, and is not stored yet.
      const admittedMs = timeMs(configuration.metadata.annotations?.[POLICY_ADMITTED_ANNOTATION]);
      const waitMs = admittedMs + ADMISSION_MS - client.clock.nowMs();
      if (waitMs > 0) return Math.min(waitMs, ADMISSION_MS);
      // Replicas whose caches disagree would otherwise undo each other's writes.
      const webhooks = wantedFor(await client.list(ClusterPolicies));
      if (!sameJson(webhooks, configuration.webhooks))
        configurations.assume(await client.replace(WebhookConfigurations, { ...configuration, webhooks }));
      return undefined;
    },
  };
}
