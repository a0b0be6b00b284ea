import { isDeepStrictEqual } from 'node:util';
import { DAY_MS } from '../api/duration.ts';
import {
  ACCOUNT_NAMESPACE,
  accountNameOf,
  CLUSTER_LABEL,
  ENFORCE_LABEL,
  GRANTED_LEVEL_ANNOTATION,
  GROUP,
  HOME_LABEL,
  RBAC,
  TOKEN_LIFETIME_ANNOTATION,
} from '../api/names.ts';
import type { KubeObject, Labels, Role, Rule } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import {
  AdmissionPolicies,
  AdmissionPolicyBindings,
  ClusterRoles,
  kindOf,
  Leases,
  Namespaces,
  Pods,
  RoleBindings,
  ServiceAccounts,
  type Kind,
} from '../kube/kinds.ts';
import {
  bindingIn,
  enforcesBaseline,
  grantedLifetimeMsOf,
  namespacedRoleNameOf,
  ownedBy,
  type Level,
} from '../translation/grant.ts';
import { creatorOf } from '../translation/remote-namespace.ts';
import { lacking, permissionsOf } from './access-reviews.ts';
import { admissionSpecsOf } from './remote-admission.ts';
import {
  confinedRulesOf,
  heartbeatRulesOf,
  NAMESPACE_RULES,
  ONE_NAMESPACE_RULES,
  OPTIONAL_RULES,
  ownRulesOf,
  STATS_RULE,
} from './remote-rules.ts';
import { waitFor, type Patience } from './waiting.ts';

export const Roles = kindOf<Role>(`${RBAC}/v1`, 'Role');

/** On the accounts' namespace when it was applied from manifests: an account in it may have no token to show for itself yet. */
export const KEEP_ANNOTATION = `${GROUP}/keep`;

/** Holds home's ID. The usual label would make the account's Secret look like one that Spillway copied, and may sweep. */
export const ACCOUNT_LABEL = `${GROUP}/account-of`;

/** On the account's role, if that owns the rest. Objects that were applied from printed manifests have no owner. */
export const OWNER_ANNOTATION = `${GROUP}/owns-account`;
export const DEFAULT_TOKEN_LIFETIME_MS = 30 * DAY_MS;

/** The ServiceAccount that one RemoteCluster of one home acts as. Its role and binding share the name. */
export interface Account {
  name: string;
  namespace: string;
  homeId: string;
  remoteName: string;
  /** The one namespace that it is confined to, if any. */
  scope: string | undefined;
  labels: Labels;
  roles: Kind<Role>;
  bindings: Kind;
}

/** What the remote's owner agrees to. */
export interface Terms {
  level: Level;
  /** Whether the account may read pods' usage. */
  stats: boolean;
  tokenLifetimeMs: number;
}

export function accountOf(homeId: string, remoteName: string, remoteNamespace?: string): Account {
  const scope = remoteNamespace || undefined;
  const role = scope ? 'Role' : 'ClusterRole';
  return {
    name: accountNameOf(homeId, remoteName),
    namespace: scope ?? ACCOUNT_NAMESPACE,
    homeId,
    remoteName,
    scope,
    labels: { [ACCOUNT_LABEL]: homeId, [CLUSTER_LABEL]: remoteName },
    roles: kindOf(`${RBAC}/v1`, role),
    bindings: kindOf(`${RBAC}/v1`, `${role}Binding`),
  };
}

export const manifestOf = <T extends KubeObject>({ apiVersion, kind }: Kind, body: T) => ({
  apiVersion,
  kind,
  ...body,
});

/** The terms of an account that has this role, or the defaults for one that has none yet. */
export function termsIn(role: Role | undefined): Omit<Terms, 'level'> {
  return {
    stats: role?.rules?.some((rule) => isDeepStrictEqual(rule, STATS_RULE)) ?? false,
    tokenLifetimeMs: grantedLifetimeMsOf(role) ?? DEFAULT_TOKEN_LIFETIME_MS,
  };
}

/** What keeps an account for a whole cluster to its own namespaces, and what it may do in those. */
function confinementOf({ name, labels, homeId, remoteName }: Account, terms: Terms) {
  const { policy, binding } = admissionSpecsOf({ account: name, homeId, remoteName, ...terms });
  return [
    manifestOf(ClusterRoles, { metadata: { name: namespacedRoleNameOf(name), labels }, rules: NAMESPACE_RULES }),
    manifestOf(AdmissionPolicies, { metadata: { name, labels }, spec: policy }),
    manifestOf(AdmissionPolicyBindings, { metadata: { name, labels }, spec: binding }),
  ];
}

/** The account's Lease, and its rights to that. Only an admin can create a Lease beside it, so none can be forged. */
function heartbeatManifestsOf({ name, namespace, scope, labels }: Account) {
  const lease = manifestOf(Leases, { metadata: { name, namespace, labels } });
  // An account for one namespace has those rights in its own Role.
  if (scope) return [lease];
  const metadata = { name: `${name}-heartbeat`, namespace, labels };
  return [
    lease,
    manifestOf(Roles, { metadata, rules: heartbeatRulesOf(name) }),
    manifestOf(RoleBindings, {
      metadata,
      roleRef: { apiGroup: RBAC, kind: Roles.kind, name: metadata.name },
      subjects: [{ kind: 'ServiceAccount', name, namespace }],
    }),
  ];
}

/** In the order of `confinement`, `role` and `identity`, the account never has a right without its limits. */
export function accountManifests(account: Account, terms: Terms, without: Rule[] = []) {
  const { name, namespace, scope, labels, roles, bindings } = account;
  const metadata = { name, namespace: scope, labels };
  const annotations = {
    [TOKEN_LIFETIME_ANNOTATION]: String(Math.floor(terms.tokenLifetimeMs / 1000)),
    ...(!scope && { [GRANTED_LEVEL_ANNOTATION]: terms.level }),
  };
  const isGranted = (rule: Rule) => !without.some((each) => isDeepStrictEqual(each, rule));
  const rules = [
    ...(scope ? [...ONE_NAMESPACE_RULES, ...heartbeatRulesOf(name)].filter(isGranted) : confinedRulesOf(name)),
    ...ownRulesOf(name, scope ? 'roles' : 'clusterroles'),
    ...(terms.stats ? [STATS_RULE] : []),
  ];
  return {
    confinement: scope ? [] : confinementOf(account, terms),
    role: manifestOf(roles, { metadata: { ...metadata, annotations }, rules }),
    heartbeat: heartbeatRulesOf(name).every(isGranted) ? heartbeatManifestsOf(account) : [],
    identity: [
      manifestOf(ServiceAccounts, { metadata: { name, namespace, labels }, automountServiceAccountToken: false }),
      manifestOf(bindings, {
        metadata,
        roleRef: { apiGroup: RBAC, kind: roles.kind, name },
        subjects: [{ kind: 'ServiceAccount', name, namespace }],
      }),
    ],
  };
}

/** Nobody may grant a right that they lack. */
async function ungrantable(remote: KubeClient, { name, namespace }: Account, { report }: Patience): Promise<Rule[]> {
  const rules: Rule[] = [];
  for (const [feature, rule] of Object.entries(OPTIONAL_RULES)) {
    if ((await lacking(remote, permissionsOf([rule], namespace))).length === 0) continue;
    report(`warning: you may not ${rule.verbs[0]} ${rule.resources[0]} there, so this will not work: ${feature}`);
    rules.push(rule);
  }
  if ((await lacking(remote, permissionsOf(heartbeatRulesOf(name), namespace))).length === 0) return rules;
  report('warning: you may not manage leases there, so this home will have no heartbeat');
  return [...rules, ...heartbeatRulesOf(name)];
}

function ensureAccountNamespace(remote: KubeClient, patience: Patience): Promise<unknown> {
  const metadata = { name: ACCOUNT_NAMESPACE };
  return waitFor<unknown>(`the namespace ${ACCOUNT_NAMESPACE}`, patience, async () => {
    const found =
      (await remote.create(Namespaces, { metadata }).catch(ignoring(409))) ?? (await remote.get(Namespaces, metadata));
    const isDoomed = found?.metadata.ownerReferences?.some(({ kind }) => kind === 'ClusterRole');
    return found && !found.metadata.deletionTimestamp && !isDoomed
      ? { value: found }
      : { obstacle: 'an earlier one is still being deleted' };
  });
}

/** The namespaces that this home has on the remote already. */
export async function namespacesOf(remote: KubeClient, homeId: string): Promise<KubeObject[]> {
  const labelled = await remote.list(Namespaces, { labelSelector: `${HOME_LABEL}=${homeId}` });
  return labelled.filter(({ metadata }) => !metadata.deletionTimestamp);
}

/**
 * A pod in a namespace with no Pod Security level could take over a node, so the account is bound in none. Spillway
 * mends the level of those that it made. Copies that run in another would be left with nobody to look after them.
 */
async function withoutUnguarded(remote: KubeClient, namespaces: KubeObject[], account: Account, { report }: Patience) {
  const isGuarded = (each: KubeObject) => creatorOf(each) === account.remoteName || enforcesBaseline(each);
  for (const { name: namespace } of namespaces.filter((each) => !isGuarded(each)).map(({ metadata }) => metadata)) {
    const cause = `the namespace ${namespace} is labelled for Spillway, and enforces no Pod Security level`;
    const remedy = `label it ${ENFORCE_LABEL}=baseline, or give --pod-security Privileged`;
    const labelSelector = `${HOME_LABEL}=${account.homeId},${CLUSTER_LABEL}=${account.remoteName}`;
    const copies = await remote.list(Pods, { namespace, labelSelector, metadataOnly: true });
    if (copies.length > 0) throw new Error(`${cause}, but holds copies: ${remedy}`);
    report(`warning: ${cause}, so the account may not use it: ${remedy}`);
  }
  return namespaces.filter(isGuarded);
}

/** An account that is at work gets its bindings before its role is narrowed, so that it is never refused in between. */
export async function ensureAccount(remote: KubeClient, account: Account, terms: Terms, patience: Patience) {
  const { name, scope, roles, labels } = account;
  const labelled = scope ? [] : await namespacesOf(remote, account.homeId);
  const namespaces =
    terms.level === 'baseline' ? await withoutUnguarded(remote, labelled, account, patience) : labelled;
  if (!scope) await ensureAccountNamespace(remote, patience);
  const without = scope ? await ungrantable(remote, account, patience) : [];
  const { confinement, role, heartbeat, identity } = accountManifests(account, terms, without);
  const metadata = { name, namespace: scope, labels };
  const owner = (await remote.get(roles, metadata)) ?? (await remote.apply(roles, { metadata }));
  const applyOwned = (manifest: KubeObject & Pick<Kind, 'apiVersion' | 'kind'>, by = owner) =>
    remote.apply(kindOf(manifest.apiVersion, manifest.kind), {
      ...manifest,
      metadata: { ...manifest.metadata, ...ownedBy(by, roles.kind) },
    });
  // The second role owns the admission policy, which is therefore collected only once both roles have gone.
  let secondRole: Role | undefined;
  for (const manifest of confinement) {
    const applied = await applyOwned(manifest, secondRole);
    secondRole ??= applied;
  }
  for (const namespace of namespaces)
    await applyOwned(manifestOf(RoleBindings, bindingIn(namespace.metadata.name, owner)));
  const annotations = { ...role.metadata.annotations, [OWNER_ANNOTATION]: 'true' };
  await remote.apply(roles, { ...role, metadata: { ...role.metadata, annotations } });
  for (const manifest of [...heartbeat, ...identity]) await applyOwned(manifest);
}
