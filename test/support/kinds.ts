// The kinds that tests need and src/kube/kinds.ts does not export.
import { kindOf } from '../../src/kube/kinds.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';

export const Deployments = kindOf('apps/v1', 'Deployment');
export const DaemonSets = kindOf('apps/v1', 'DaemonSet');

export const Roles = kindOf(RBAC, 'Role');

export const ClusterRoleBindings = kindOf(RBAC, 'ClusterRoleBinding');
export const ValidatingWebhooks = kindOf('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration');
