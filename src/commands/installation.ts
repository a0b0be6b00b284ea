import type { KubeClient } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
import { ClusterPolicies, pathOf, type Kind } from '../kube/kinds.ts';

/** An upgrade from a release without ClusterOffloadings leaves their CRD missing, unless this has been done. */
export const APPLY_CRDS =
  'run "kubectl apply --server-side --force-conflicts -f manifests/chart/crds", since "helm upgrade" adds no CRD';

/** A 404 for one object could mean either that it or that its whole kind is missing, so ask about the kind first. */
export async function requireInstalled(home: KubeClient, kind: Kind, namespace?: string): Promise<void> {
  try {
    await home.call({ path: pathOf(kind, { namespace }), query: { limit: 1 } });
  } catch (error) {
    if (!hasCode(error, 404)) throw error;
    const remedy =
      kind === ClusterPolicies
        ? `if Spillway is installed there, ${APPLY_CRDS}. Otherwise install it`
        : 'install Spillway there (with its Helm chart, or kubectl apply -f manifests/install.yaml)';
    throw new Error(
      `the cluster at ${new URL(home.transport.access.cluster.server).origin} has no ${kind.kind} CRD: ` +
        `${remedy}, or choose home with --context`,
    );
  }
}
