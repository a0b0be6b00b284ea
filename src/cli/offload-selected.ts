// `offload` and `unoffload` without a namespace's name, when `--selector` selects namespaces.
import type { Command } from 'commander';
import { MAX_CLUSTER_POLICY_NAME } from '../api/cluster-policy.ts';
import { GROUP } from '../api/names.ts';
import { conditionOf, type Requirement } from '../api/objects.ts';
import { dnsName, labelKey, quantity } from '../api/schema-parts.ts';
import {
  clusterPolicyManifest,
  findClusterPolicies,
  namespacesReleasedFrom,
  namespacesSelectedBy,
  offloadSelected,
  type ClusterOffloadRequest,
} from '../commands/cluster-offload.ts';
import { drainNamespace } from '../commands/offload.ts';
import { whenReady } from '../commands/waiting.ts';
import { KubeClient } from '../kube/client.ts';
import { ClusterPolicies } from '../kube/kinds.ts';
import { homeAccess, installNamespace } from './connection.ts';
import { cell, printAs, progress, table, type Format } from './output.ts';

/** Every resource but Kubernetes' own has a domain in its name. */
const RESOURCE_NAME = /^(requests\.)?(cpu|memory|pods|storage|ephemeral-storage|hugepages-.+|.+\/.+)$/;

const resourceOf = (name: string): string => `clusteroffloading.${GROUP}/${name}`;

export function clusterPolicyName(text: string): string {
  if (dnsName.max(MAX_CLUSTER_POLICY_NAME).safeParse(text).success) return text;
  throw new RangeError(`Use at most ${MAX_CLUSTER_POLICY_NAME} lower-case letters, digits, dots and hyphens.`);
}

export function parseBudget(text: string): Record<string, string> {
  const pairs = text
    .split(',')
    .filter((pair) => pair.trim())
    .map((pair) => pair.split('=').map((part) => part.trim()));
  const isValid = ([resource, amount, ...rest]: string[]) =>
    labelKey.safeParse(resource).success && quantity.safeParse(amount).success && rest.length === 0;
  if (!pairs.every(isValid)) throw new RangeError('Write it like cpu=200,memory=800Gi.');
  const [unknown] = pairs.find(([resource = '']) => !RESOURCE_NAME.test(resource)) ?? [];
  if (unknown)
    throw new RangeError(
      `No pod can request ${unknown}, so it would limit nothing. Use names such as cpu, memory, pods, storage and nvidia.com/gpu.`,
    );
  return Object.fromEntries(pairs as [string, string][]);
}

export function parseWeight(text: string): number {
  if (/^[1-9]\d{0,3}$|^10000$/.test(text)) return Number(text);
  throw new RangeError('Give a whole number from 1 to 10000.');
}

/** An unset shell variable must not offload the whole cluster, so an empty selector is refused. */
export function namespaceSelectorOf(selectors: Requirement[][], command: Command): Requirement[] {
  const [selector = [], ...others] = selectors;
  if (others.length > 0)
    command.error('error: give one --selector for the namespaces, and join its requirements with commas');
  if (selector.length === 0)
    command.error(
      'error: the selector is empty: to select every namespace, give --selector kubernetes.io/metadata.name',
    );
  if (selector.some(({ operator }) => operator === 'Gt' || operator === 'Lt'))
    command.error('error: a selector of namespaces cannot compare with > or <');
  return selector;
}

interface Options {
  wait: boolean;
  dryRun?: boolean;
  timeout: number;
  output?: Format;
}

export async function runOffloadSelected(
  request: ClusterOffloadRequest,
  options: Options,
  command: Command,
): Promise<void> {
  if (options.output && !options.dryRun) return printAs(options.output, clusterPolicyManifest(request));
  const timeoutMs = options.timeout;
  const home = new KubeClient(homeAccess(command), { timeoutMs });
  if (options.dryRun) {
    const namespaces = await namespacesSelectedBy(home, request, installNamespace(command));
    if (options.output) return printAs(options.output, { namespaces });
    const rows = namespaces.map(({ name, overriddenBy }) =>
      [name, overriddenBy ? `no: ${overriddenBy} wins` : 'yes'].map(cell),
    );
    return console.log(
      rows.length > 0 ? table(['NAMESPACE', 'GETS THE POLICY'], rows) : 'No namespace is selected yet.',
    );
  }
  const { clusterPolicy, outcome } = await offloadSelected(home, request);
  console.log(`${resourceOf(clusterPolicy.metadata.name)} ${outcome}`);
  if (!options.wait) return;
  const ready = await whenReady(home, ClusterPolicies, clusterPolicy, { timeoutMs, report: progress });
  const count = ready.status?.namespaces ?? 0;
  console.log(
    `${count} ${count === 1 ? 'namespace has' : 'namespaces have'} its policy, and any new one that it selects will get it`,
  );
  const overridden = conditionOf(ready, 'Overridden')?.message;
  if (overridden) console.log(cell(overridden));
}

export async function runUnoffloadSelected(
  which: Parameters<typeof findClusterPolicies>[1],
  { timeout: timeoutMs, drain }: { timeout: number; drain?: boolean },
  command: Command,
): Promise<void> {
  const home = new KubeClient(homeAccess(command), { timeoutMs });
  const found = await findClusterPolicies(home, which);
  for (const { metadata } of found) {
    await home.delete(ClusterPolicies, metadata);
    console.log(`${resourceOf(metadata.name)} deleted`);
  }
  // A drain may come after the deletion, or be run again after it was cut short.
  const selectors = which.selector
    ? [{ matchExpressions: which.selector }]
    : found.map(({ spec }) => spec.namespaceSelector);
  const released = drain ? await namespacesReleasedFrom(home, selectors, installNamespace(command)) : [];
  if (found.length === 0 && released.length === 0) {
    const advice = drain && !which.selector ? '. To drain the namespaces of a deleted one, give its --selector' : '';
    throw new Error(`there is no such ClusterOffloading: "spillway status" lists them${advice}`);
  }
  if (!drain)
    return console.log(
      'new pods in its namespaces stay at home, unless another policy applies; those that run remotely carry on',
    );
  let evicted = 0;
  for (const namespace of released) evicted += await drainNamespace(home, namespace, { timeoutMs, report: progress });
  console.log(`no pod of the namespaces that it leaves without a policy runs remotely (${evicted} evicted)`);
}
