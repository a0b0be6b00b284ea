import type { Rule } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';

const REVIEWS_AT_ONCE = 8;
/** The `resourceAttributes` of an access review. */
export interface Permission {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  name?: string;
  namespace?: string;
}

export function permissionsOf(rules: Partial<Rule>[], namespace?: string): Permission[] {
  return rules.flatMap(({ apiGroups = [], resources = [], verbs = [], resourceNames = [undefined] }) =>
    apiGroups.flatMap((group) =>
      resources.flatMap((path) => {
        const [resource = '', subresource] = path.split('/');
        return resourceNames.flatMap((name) =>
          verbs.map((verb) => ({ verb, group, resource, subresource, name, namespace })),
        );
      }),
    ),
  );
}

/** Those of the permissions that the user lacks, or without one, that the client itself does. */
export async function lacking(client: KubeClient, permissions: Permission[], user?: object): Promise<Permission[]> {
  const path = `/apis/authorization.k8s.io/v1/${user ? '' : 'self'}subjectaccessreviews`;
  const allowed = new Set<Permission>();
  const queue = permissions.values();
  async function review(): Promise<void> {
    for (const resourceAttributes of queue) {
      const body = { spec: { ...user, resourceAttributes } };
      const { status } = await client.call<{ status?: { allowed?: boolean } }>({ method: 'POST', path, body });
      if (status?.allowed) allowed.add(resourceAttributes);
    }
  }
  await Promise.all(Array.from({ length: REVIEWS_AT_ONCE }, review));
  return permissions.filter((permission) => !allowed.has(permission));
}
