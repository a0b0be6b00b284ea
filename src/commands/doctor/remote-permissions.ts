import { DEVICES_API } from '../../api/devices.ts';
import { accountNameOf } from '../../api/names.ts';
import type { Role, Rule } from '../../api/objects.ts';
import type { RemoteCluster } from '../../api/remote-cluster.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { ClusterRoles, RoleBindings } from '../../kube/kinds.ts';
import { grantedLevelOf, levelFor, privilegeRemedy } from '../../translation/grant.ts';
import { lacking, permissionsOf } from '../access-reviews.ts';
import {
  CLUSTER_RULES,
  confinedRulesOf,
  DEVICE_RULES,
  NAMESPACE_RULES,
  ONE_NAMESPACE_RULES,
  OPTIONAL_CLUSTER_RULES,
  OPTIONAL_RULES,
  ownRulesOf,
} from '../remote-rules.ts';
import { isConfined } from '../remote-token.ts';
import { ok, problem, warning, type Result } from './findings.ts';
import { describePermissions } from './permissions.ts';

/** Either of these, in every namespace, is a way to become the cluster's admin. */
const BROAD_RULES: Rule[] = [
  { apiGroups: [''], resources: ['secrets'], verbs: ['list'] },
  { apiGroups: [''], resources: ['pods'], verbs: ['create'] },
];

/** The rules that the credential should pass, by where it needs them. An undefined namespace stands for all. */
type Expectation = [rules: Rule[], namespace: string | undefined];

async function expectationsOf(
  remote: KubeClient,
  { spec }: RemoteCluster,
  grant: Role | undefined,
): Promise<Expectation[]> {
  if (spec.namespace) return [[ONE_NAMESPACE_RULES, spec.namespace]];
  if (!grant) {
    const optional = [...Object.values(OPTIONAL_CLUSTER_RULES), DEVICE_RULES.everywhere];
    return [[[...CLUSTER_RULES, ...optional, ...NAMESPACE_RULES], undefined]];
  }
  const { name } = grant.metadata;
  // All its bindings are to one role, so one of them stands for the rest.
  const bindings = await remote.list(RoleBindings, { fieldSelector: `metadata.name=${name}` }).catch(ignoring(403));
  const samples = bindings?.slice(0, 1) ?? [];
  return [
    [[...confinedRulesOf(name), ...ownRulesOf(name, 'clusterroles')], undefined],
    ...samples.map(({ metadata }): Expectation => [NAMESPACE_RULES, metadata.namespace]),
  ];
}

/** The rights to devices are not missed on a remote that does not serve their kinds. */
async function withoutUnserved(remote: KubeClient, expectations: Expectation[]): Promise<Expectation[]> {
  if (await remote.call({ path: `/apis/${DEVICES_API}` }).catch(ignoring(403, 404))) return expectations;
  const unserved = Object.values<Rule>(DEVICE_RULES);
  return expectations.map(([rules, namespace]) => [rules.filter((rule) => !unserved.includes(rule)), namespace]);
}

/** The features that a credential may go without, each with the rules that it takes. */
function optionalFeaturesOf({ spec }: RemoteCluster): [feature: string, rules: Rule[]][] {
  return [
    ...Object.entries({ ...OPTIONAL_RULES, ...OPTIONAL_CLUSTER_RULES })
      .filter(([, rule]) => spec.network !== 'Routed' || !rule.resources.includes('endpointslices'))
      .map(([feature, rule]): [string, Rule[]] => [feature, [rule]]),
    ['offloading pods with ResourceClaims', Object.values(DEVICE_RULES)],
  ];
}

async function checkLacking(
  remote: KubeClient,
  cluster: RemoteCluster,
  expectations: Expectation[],
): Promise<Result[]> {
  const optional = optionalFeaturesOf(cluster);
  const permissionsIf = (isWanted: (rule: Rule) => boolean) =>
    expectations.flatMap(([rules, namespace]) => permissionsOf(rules.filter(isWanted), namespace));
  const remedy = `run "spillway remote add ${cluster.metadata.name}" again with a credential that can grant this`;
  const results: Result[] = [];
  const missing = await lacking(
    remote,
    permissionsIf((rule) => !optional.some(([, rules]) => rules.includes(rule))),
  );
  if (missing.length > 0)
    results.push(problem(`the stored credential may not ${describePermissions(missing)}`, remedy));
  for (const [feature, rules] of optional) {
    const unmet = describePermissions(
      await lacking(
        remote,
        permissionsIf((rule) => rules.includes(rule)),
      ),
    );
    if (unmet) results.push(warning(`${feature} will not work: the stored credential may not ${unmet}`, remedy));
  }
  return results.length > 0
    ? results
    : [ok(`the stored credential passes all ${permissionsIf(() => true).length} access reviews`)];
}

async function checkExcess(remote: KubeClient, cluster: RemoteCluster, grant: Role | undefined): Promise<Result[]> {
  const { name } = cluster.metadata;
  const broad = permissionsOf(BROAD_RULES);
  const denied = await lacking(remote, broad);
  const held = describePermissions(broad.filter((each) => !denied.includes(each)));
  const replace = `replace it: run "spillway remote add ${name}" again`;
  if (held)
    return [
      warning(`the stored credential may ${held} in every namespace, and so can become the remote's admin`, replace),
    ];
  if (grant && !(await isConfined(remote, grant.metadata.name)))
    return [
      problem(
        "the remote does not enforce the account's admission policy, so the account can become its admin",
        replace,
      ),
    ];
  if (cluster.spec.podSecurity === 'Baseline' || levelFor(cluster, grant) === 'privileged') return [];
  return [warning('podSecurity is Privileged, but the remote allows the account only Baseline', privilegeRemedy(name))];
}

/** Whether the stored credential may do all that Spillway needs, and no more. */
export async function checkRemotePermissions(
  remote: KubeClient,
  cluster: RemoteCluster,
  homeId: string,
): Promise<Result[]> {
  const role = await remote
    .get(ClusterRoles, { name: accountNameOf(homeId, cluster.metadata.name) })
    .catch(ignoring(403));
  const grant = grantedLevelOf(role) && role;
  const expectations = await withoutUnserved(remote, await expectationsOf(remote, cluster, grant));
  return [...(await checkLacking(remote, cluster, expectations)), ...(await checkExcess(remote, cluster, grant))];
}
