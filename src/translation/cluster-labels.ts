import { pickKeys, unlessEmpty } from '../api/equality.ts';
import { perObject } from '../api/memo.ts';
import {
  CLUSTER_LABEL,
  HOSTNAME_LABEL,
  isOwnKey,
  OS_LABEL,
  remoteNameOf,
  VIRTUAL_NODE,
  virtualNodeName,
} from '../api/names.ts';
import type { Affinity, Labels, NodeSelectorTerm, Pod, Requirement } from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { requiredTermsOf, withRequiredTerms } from '../matching/node-affinity.ts';
import {
  bothTerms,
  firstUnmet,
  isEmptyTerm,
  labelOf,
  meets,
  requirementsOf,
  type Labelled,
} from '../matching/selectors.ts';

const VIRTUAL_TYPE = 'virtual-kubelet';

/** The virtual node's name and labels, which are what a `clusterSelector` selects on. */
export const identityOf = perObject(({ metadata }: RemoteCluster): Labelled => ({
  name: virtualNodeName(metadata.name),
  labels: {
    // With either of these, the node would draw DaemonSets and count as one host for anti-affinity.
    ...pickKeys(metadata.labels, (key) => key !== HOSTNAME_LABEL && key !== OS_LABEL),
    type: VIRTUAL_TYPE,
    [CLUSTER_LABEL]: metadata.name,
    [VIRTUAL_NODE]: 'true',
  },
}));

const namesVirtualNode = ({ values }: Pick<Requirement, 'values'>) =>
  values?.some((name) => remoteNameOf(name) !== undefined) ?? false;

/** The identity by which a pod's own node constraints are settled. It has the hostname that the virtual node lacks. */
const namedIdentityOf = perObject((cluster: RemoteCluster): Labelled => {
  const { name, labels } = identityOf(cluster);
  return { name, labels: { ...labels, [HOSTNAME_LABEL]: name } };
});

function isAboutCluster({ key, values }: Requirement, { labels }: Labelled): boolean {
  // Real nodes often have a `type` label too, with other values.
  if (key === 'type') return !values?.length || values.includes(VIRTUAL_TYPE);
  // Tools copy another pod's nodeName into this label's value, in order to run beside that pod.
  if (key === HOSTNAME_LABEL) return namesVirtualNode({ values });
  return isOwnKey(key) || labelOf(labels, key) !== undefined;
}

function split(term: NodeSelectorTerm, identity: Labelled): { unmet?: Requirement; rest: NodeSelectorTerm } {
  const select = (atHome: boolean) => ({
    matchExpressions: term.matchExpressions?.filter((requirement) => isAboutCluster(requirement, identity) === atHome),
    matchFields: term.matchFields?.filter((requirement) => namesVirtualNode(requirement) === atHome),
  });
  // Such a list may rule out real nodes of the remote too.
  const exclusions = term.matchExpressions?.filter(
    ({ key, operator, values }) =>
      key === HOSTNAME_LABEL &&
      operator === 'NotIn' &&
      namesVirtualNode({ values }) &&
      values?.some((name) => remoteNameOf(name) === undefined),
  );
  return {
    unmet: firstUnmet(identity, select(true)),
    rest: bothTerms({ matchExpressions: exclusions }, select(false)),
  };
}

export interface Settled {
  /** A requirement that rules this cluster out. */
  unmet?: Requirement;
  /** What is left for the remote's own nodes to meet. */
  nodeSelector?: Labels;
  affinity?: Affinity;
  /** The weight of the preferences that the cluster meets as a whole. */
  preference: number;
}

/** Whether any constraint is about the cluster's labels. Few pods have one, and the rest are spared the work. */
function mentionsCluster(
  nodeSelector: Labels | undefined,
  affinity: Affinity | undefined,
  identity: Labelled,
): boolean {
  const inTerm = (term: NodeSelectorTerm) =>
    term.matchExpressions?.some((requirement) => isAboutCluster(requirement, identity)) ||
    term.matchFields?.some(namesVirtualNode);
  return !!(
    (nodeSelector && inTerm({ matchExpressions: requirementsOf(nodeSelector) })) ||
    requiredTermsOf(affinity)?.some(inTerm) ||
    affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution?.some(({ preference }) =>
      inTerm(preference),
    )
  );
}

/** Decides the requirements on cluster labels, which mean nothing to the remote's scheduler. */
export function settle(
  nodeSelector: Labels | undefined,
  affinity: Affinity | undefined,
  cluster: RemoteCluster,
): Settled {
  const identity = namedIdentityOf(cluster);
  if (!mentionsCluster(nodeSelector, affinity, identity)) return { nodeSelector, affinity, preference: 0 };
  const aboutCluster = requirementsOf(nodeSelector).filter((requirement) => isAboutCluster(requirement, identity));
  let unmet = aboutCluster.find((requirement) => !meets(identity.labels, requirement));

  let required = requiredTermsOf(affinity);
  const parts = required?.filter((term) => !isEmptyTerm(term)).map((term) => split(term, identity));
  if (parts?.length) {
    const open = parts.filter((part) => !part.unmet).map((part) => part.rest);
    if (open.length === 0) unmet ??= parts[0]?.unmet;
    else required = open.some(isEmptyTerm) ? undefined : open;
  }

  let preference = 0;
  const preferred = affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution?.flatMap((term) => {
    const part = split(term.preference, identity);
    if (part.unmet || isEmptyTerm(term.preference)) return [];
    if (!isEmptyTerm(part.rest)) return [{ weight: term.weight, preference: part.rest }];
    preference += term.weight;
    return [];
  });

  const nodeAffinity = {
    ...affinity?.nodeAffinity,
    preferredDuringSchedulingIgnoredDuringExecution: unlessEmpty(preferred),
  };
  return {
    unmet,
    preference,
    nodeSelector: unlessEmpty(
      pickKeys(nodeSelector, (key) => !aboutCluster.some((requirement) => requirement.key === key)),
    ),
    affinity: withRequiredTerms({ ...affinity, nodeAffinity }, required),
  };
}

/** Whether the pod's own constraints leave it no node but a virtual one. */
export function selectsVirtualNodes({ spec }: Pod): boolean {
  const isVirtualOnly = ({ key, operator, values = [] }: Requirement) => {
    if (isOwnKey(key)) return operator === 'In' || operator === 'Exists';
    const isName = key === HOSTNAME_LABEL || key === 'metadata.name';
    const isVirtual = (value: string) => (isName ? !!remoteNameOf(value) : key === 'type' && value === VIRTUAL_TYPE);
    return operator === 'In' && values.length > 0 && values.every(isVirtual);
  };
  const terms = requiredTermsOf(spec.affinity) ?? [];
  const isVirtualTerm = ({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm) =>
    [...matchExpressions, ...matchFields].some(isVirtualOnly);
  return requirementsOf(spec.nodeSelector).some(isVirtualOnly) || (terms.length > 0 && terms.every(isVirtualTerm));
}
