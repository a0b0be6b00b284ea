// RBAC cannot say "only the namespaces that it made". This admission policy, which the remote enforces, says it.
import { ACCOUNT_NAMESPACE, CLUSTER_LABEL, ENFORCE_LABEL, HOME_LABEL, HOME_NAMESPACE, RBAC } from '../api/names.ts';
import { namespacedRoleNameOf, type Level } from '../translation/grant.ts';

export interface Confinement {
  account: string;
  homeId: string;
  remoteName: string;
  level: Level;
  tokenLifetimeMs: number;
}

interface Validation {
  /** The resource, and the operations on it, that the rule is about. */
  on: [resource: string, ...operations: string[]];
  message: string;
  holds: string;
}

const API_GROUPS: Record<string, string> = {
  rolebindings: RBAC,
  clusterroles: RBAC,
  networkpolicies: 'networking.k8s.io',
  resourceclaims: 'resource.k8s.io',
  leases: 'coordination.k8s.io',
};

/** A JSON string is a CEL string too. */
const text = (value: string): string => JSON.stringify(value);
const label = (labels: string, key: string): string => `variables.${labels}[?${text(key)}].orValue("")`;
const isOwn = (labels: string, { homeId, remoteName }: Confinement): string =>
  `${label(labels, HOME_LABEL)} == ${text(homeId)} && ${label(labels, CLUSTER_LABEL)} == ${text(remoteName)}`;
const enforcesBaseline = (labels: string): string => `${label(labels, ENFORCE_LABEL)} in ["baseline", "restricted"]`;

const VARIABLES = {
  // Without dyn(), the remote would warn of each field that only some of the kinds have.
  new: 'dyn(object)',
  labels: 'dyn(object).metadata.?labels.orValue({})',
  oldLabels: 'dyn(oldObject).metadata.?labels.orValue({})',
  namespaceLabels: 'dyn(namespaceObject).metadata.?labels.orValue({})',
};

function namespaceValidations(confinement: Confinement): Validation[] {
  return [
    {
      on: ['namespaces', 'CREATE'],
      message: 'a namespace that Spillway creates must be labelled as its own, and must not have a reserved name',
      holds: `${isOwn('labels', confinement)} && ${label('labels', HOME_NAMESPACE)} != "" && !variables.new.metadata.name.matches("^(kube|openshift)-")`,
    },
    {
      on: ['namespaces', 'UPDATE', 'DELETE'],
      message: 'Spillway may change or delete only the namespaces that it created',
      holds: isOwn('oldLabels', confinement),
    },
    {
      on: ['namespaces', 'UPDATE'],
      message: 'Spillway may change no label or annotation of a namespace but its Pod Security level',
      holds: [
        `variables.labels.all(key, key == ${text(ENFORCE_LABEL)} || key in variables.oldLabels)`,
        `variables.oldLabels.all(key, key == ${text(ENFORCE_LABEL)} || (key in variables.labels && variables.labels[key] == variables.oldLabels[key]))`,
        'variables.new.metadata.?annotations.orValue({}) == dyn(oldObject).metadata.?annotations.orValue({})',
      ].join(' && '),
    },
  ];
}

function podSecurityValidations({ remoteName }: Confinement): Validation[] {
  const remedy = `For more, this cluster's admin has to agree to "spillway remote add ${remoteName} --pod-security Privileged"`;
  return [
    {
      on: ['namespaces', 'CREATE'],
      message: `Spillway's namespaces must enforce the latest baseline Pod Security level. ${remedy}`,
      holds: `${enforcesBaseline('labels')} && ${label('labels', `${ENFORCE_LABEL}-version`)} in ["", "latest"]`,
    },
    {
      on: ['namespaces', 'UPDATE'],
      message: `Spillway may not loosen the Pod Security level of a namespace. ${remedy}`,
      holds: `${label('labels', ENFORCE_LABEL)} in ["restricted", ${label('oldLabels', ENFORCE_LABEL)} == "restricted" ? "restricted" : "baseline"]`,
    },
    {
      on: ['rolebindings', 'CREATE'],
      message: `Spillway may use a namespace only if it is labelled ${ENFORCE_LABEL}=baseline, or restricted`,
      holds: enforcesBaseline('namespaceLabels'),
    },
    {
      on: ['pods', 'CREATE'],
      message: `Spillway's pods must be in a namespace that enforces the baseline level, and may have no system priority. ${remedy}`,
      holds: `${enforcesBaseline('namespaceLabels')} && !variables.new.spec.?priorityClassName.orValue("").startsWith("system-")`,
    },
  ];
}

function accountValidations({ account, homeId, tokenLifetimeMs }: Confinement): Validation[] {
  const subject = `subject.kind == "ServiceAccount" && subject.name == ${text(account)} && subject.namespace == ${text(ACCOUNT_NAMESPACE)}`;
  return [
    {
      on: ['rolebindings', 'CREATE'],
      message: "Spillway may bind only its own account, to its own role, in a namespace that is labelled as its home's",
      holds: [
        `${label('namespaceLabels', HOME_LABEL)} == ${text(homeId)}`,
        // Under another name, or with a finalizer, a binding would outlast the owner's taking a namespace back.
        `variables.new.metadata.name == ${text(account)}`,
        'variables.new.metadata.?finalizers.orValue([]).size() == 0',
        'variables.new.roleRef.kind == "ClusterRole"',
        `variables.new.roleRef.name == ${text(namespacedRoleNameOf(account))}`,
        `variables.new.?subjects.orValue([]).all(subject, ${subject})`,
      ].join(' && '),
    },
    {
      on: ['services', 'CREATE', 'UPDATE'],
      message: "Spillway's Services may take no address or port outside the cluster",
      holds:
        'variables.new.spec.type in ["ClusterIP", "ExternalName"] && variables.new.spec.?externalIPs.orValue([]).size() == 0',
    },
    {
      on: ['networkpolicies', 'UPDATE', 'DELETE'],
      message: 'Spillway may change or delete only the NetworkPolicies that it created',
      holds: `${label('oldLabels', HOME_LABEL)} == ${text(homeId)}`,
    },
    {
      // Kubernetes allows this in any namespace that has a certain label, and the account labels those that it creates.
      on: ['resourceclaims', 'CREATE'],
      message: "Spillway's ResourceClaims may not ask for admin access, which reaches devices that other pods use",
      holds: 'variables.new.spec.?devices.?requests.orValue([]).all(each, !each.?exactly.?adminAccess.orValue(false))',
    },
    {
      on: ['secrets', 'CREATE'],
      message: "Spillway may not have a ServiceAccount's token written into a Secret, where it would never expire",
      holds: 'variables.new.?type.orValue("") != "kubernetes.io/service-account-token"',
    },
    {
      // With a finalizer, or without its owner, the Lease would outlast the loan.
      on: ['leases', 'UPDATE'],
      message: "Spillway may change nothing of its Lease's metadata",
      holds: Object.entries({ labels: '{}', annotations: '{}', finalizers: '[]', ownerReferences: '[]' })
        .map(
          ([field, none]) =>
            `variables.new.metadata.?${field}.orValue(${none}) == dyn(oldObject).metadata.?${field}.orValue(${none})`,
        )
        .join(' && '),
    },
    {
      on: ['serviceaccounts/token', 'CREATE'],
      message: `Spillway's token must expire within ${Math.floor(tokenLifetimeMs / 1000)} seconds, and be bound to a Secret of its account`,
      holds: [
        `request.namespace == ${text(ACCOUNT_NAMESPACE)}`,
        `variables.new.spec.expirationSeconds <= ${Math.floor(tokenLifetimeMs / 1000)}`,
        'variables.new.spec.?boundObjectRef.?kind.orValue("") == "Secret"',
        `variables.new.spec.boundObjectRef.name.startsWith(${text(`${account}-`)})`,
      ].join(' && '),
    },
    {
      // In the foreground, this policy could be collected before the role. With orphans, the account would outlast it.
      on: ['clusterroles', 'DELETE'],
      message: 'Spillway may delete its own role only in the background',
      holds:
        'dyn(request).options.?propagationPolicy.orValue("Background") == "Background" && !dyn(request).options.?orphanDependents.orValue(false)',
    },
  ];
}

/** The specs of the account's ValidatingAdmissionPolicy, and of its binding. They bear on no other user's requests. */
export function admissionSpecsOf(confinement: Confinement): { policy: object; binding: object } {
  const { account, level } = confinement;
  const validations = [
    ...namespaceValidations(confinement),
    ...(level === 'privileged' ? [] : podSecurityValidations(confinement)),
    ...accountValidations(confinement),
  ];
  const operations = new Map<string, Set<string>>();
  for (const {
    on: [resource, ...each],
  } of validations)
    operations.set(resource, new Set([...(operations.get(resource) ?? []), ...each]));
  const resourceRules = Array.from(operations, ([resource, each]) => ({
    apiGroups: [API_GROUPS[resource] ?? ''],
    apiVersions: ['v1'],
    resources: [resource],
    operations: [...each],
  }));
  const user = `system:serviceaccount:${ACCOUNT_NAMESPACE}:${account}`;
  return {
    policy: {
      failurePolicy: 'Fail',
      matchConstraints: { resourceRules },
      matchConditions: [{ name: 'is-spillway', expression: `request.userInfo.username == ${text(user)}` }],
      variables: Object.entries(VARIABLES).map(([name, expression]) => ({ name, expression })),
      validations: validations.map(({ on: [resource, ...each], message, holds }) => ({
        message,
        reason: 'Forbidden',
        expression: `!(request.resource.resource == ${text(resource.split('/')[0] ?? '')} && request.operation in ${JSON.stringify(each)}) || (${holds})`,
      })),
    },
    binding: { policyName: account, validationActions: ['Deny'] },
  };
}
