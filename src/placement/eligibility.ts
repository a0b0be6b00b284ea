import { POLICY_NAME, virtualNodeName } from '../api/names.ts';
import { controllerOf, namespaceOf, type KubeObject, type Pod } from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { describeRequirement, matchesSelector, matchesTerm } from '../matching/selectors.ts';
import { identityOf, settle } from '../translation/cluster-labels.ts';
import { obstacleAnywhere, obstacleAt } from './obstacles.ts';

/** A pod, with all that home knows which bears on where it may go. */
export interface Subject {
  /** With its originals restored. */
  pod: Pod;
  namespace: KubeObject | undefined;
  policy: Policy | undefined;
  /** It has a forcing RuntimeClass. */
  forced: boolean;
  /** The virtual node that its author named in `nodeName`. */
  pinnedTo?: string;
  /** Tells the Secrets of its namespace that hold a service account token. */
  isAccountToken?: (secret: string) => boolean;
  /** Home's API server, if Spillway knows an address for it that works outside the cluster. */
  homeUrl?: string;
}

export interface Eligibility extends Subject {
  /** A pod that Spillway never changes. */
  leftAlone: boolean;
  /** Why it may not run at home. */
  notHome?: string;
  /** Why it may not run on any remote. */
  notRemote?: string;
  /** Why it may not run on this remote. */
  barredFrom(cluster: RemoteCluster): string | undefined;
}

function whyLeftAlone({ pod }: Subject): string | undefined {
  if (controllerOf(pod)?.kind === 'DaemonSet') return 'DaemonSet pods are never offloaded';
  if (pod.metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined) return 'mirror pods are never offloaded';
  return undefined;
}

/** Why the namespace may not use the remote, whatever the pod. */
export function whyNotSelected(
  policy: Policy,
  namespace: KubeObject | undefined,
  cluster: RemoteCluster,
): string | undefined {
  const terms = policy.spec.clusterSelector?.nodeSelectorTerms ?? [];
  if (terms.length > 0 && !terms.some((term) => matchesTerm(identityOf(cluster), term))) {
    return "not selected by the policy's clusterSelector";
  }
  if (!matchesSelector(namespace?.metadata.labels, cluster.spec.namespaceSelector ?? {})) {
    return `the RemoteCluster's namespaceSelector does not admit the namespace ${namespaceOf(policy)}`;
  }
  return undefined;
}

function whyNotRemote({ pod, policy, forced, isAccountToken }: Subject): string | undefined {
  const namespace = namespaceOf(pod);
  if (!policy) {
    return `the namespace ${namespace} has no NamespaceOffloading policy named "${POLICY_NAME}": run "spillway offload ${namespace}"`;
  }
  if (policy.spec.podOffloadingStrategy === 'Local' && !forced) return "the policy's podOffloadingStrategy is Local";
  return obstacleAnywhere(pod, policy.spec, isAccountToken);
}

function whyNotHome({ pod, policy, forced, pinnedTo }: Subject): string | undefined {
  const strategy = policy?.spec.podOffloadingStrategy;
  if (forced) return `the RuntimeClass ${pod.spec.runtimeClassName} forces the pod to a remote`;
  if (strategy === 'Remote') return "the policy's podOffloadingStrategy is Remote";
  if (pinnedTo && strategy === 'LocalAndRemote') return `spec.nodeName names the virtual node ${pinnedTo}`;
  return undefined;
}

function whyBarred({ pod, policy, namespace, pinnedTo, homeUrl }: Subject, cluster: RemoteCluster): string | undefined {
  const unselected = policy && whyNotSelected(policy, namespace, cluster);
  if (unselected) return unselected;
  if (pinnedTo && pinnedTo !== virtualNodeName(cluster.metadata.name)) return `spec.nodeName names ${pinnedTo}`;
  const { unmet } = settle(pod.spec.nodeSelector, pod.spec.affinity, cluster);
  if (unmet) return `the cluster's labels do not match ${describeRequirement(unmet)}`;
  return policy && obstacleAt(pod, policy.spec, cluster, homeUrl);
}

/** Who may go where. The webhook, the extender, the provider and `explain` all ask here. */
export function whoMayGo(subject: Subject): Eligibility {
  const exemption = whyLeftAlone(subject);
  const notRemote = exemption ?? whyNotRemote(subject);
  return {
    ...subject,
    leftAlone: exemption !== undefined,
    notHome: exemption ? undefined : whyNotHome(subject),
    notRemote,
    barredFrom: (cluster) => notRemote ?? whyBarred(subject, cluster),
  };
}
