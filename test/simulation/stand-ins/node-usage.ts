import { isFinished } from '../../../src/api/objects.ts';
import { Nodes, Pods } from '../../../src/kube/kinds.ts';
import { requiredTermsOf } from '../../../src/matching/node-affinity.ts';
import { matchesSelector, matchesTerm } from '../../../src/matching/selectors.ts';
import { isHard, isTolerated } from '../../../src/matching/tolerations.ts';
import { add, amountsOf, lacking, requestsOf } from '../amounts.ts';
import { isVirtual } from '../pods.ts';

const nodeTakenBy = (pod) => (pod && !isFinished(pod) ? pod.spec.nodeName : undefined);

/** What the pods on each node of a cluster request. */
export class NodeUsage {
  /** Each is `{ name, labels, spec, isVirtual, allocatable, used, pods, repellers }`. */
  nodes = [];
  #byName = new Map();

  constructor(server) {
    server.on(Nodes, (node, previous) => {
      const entry = this.#entry((node ?? previous).metadata.name);
      if (!node !== !previous) this.nodes = node ? [...this.nodes, entry] : this.nodes.filter((each) => each !== entry);
      if (!node) return;
      const { metadata, spec = {}, status } = node;
      Object.assign(entry, {
        labels: metadata.labels,
        spec,
        isVirtual: isVirtual(node),
        allocatable: amountsOf(status?.allocatable),
      });
    });
    server.on(Pods, (pod, previous) => {
      const [from, to] = [nodeTakenBy(previous), nodeTakenBy(pod)];
      if (from === to) return;
      if (from) vacate(this.#entry(from), previous);
      if (to) occupy(this.#entry(to), pod);
    });
  }

  get(name) {
    return this.nodes.find((node) => node.name === name);
  }

  #entry(name) {
    if (!this.#byName.has(name)) this.#byName.set(name, { name, used: {}, pods: new Map(), repellers: new Map() });
    return this.#byName.get(name);
  }
}

export const antiAffinityOf = (pod) =>
  pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution;

export function occupy(node, pod) {
  add(node.used, requestsOf(pod));
  node.pods.set(pod.metadata.uid, pod);
  if (antiAffinityOf(pod)) node.repellers.set(pod.metadata.uid, pod);
}

function vacate(node, pod) {
  add(node.used, requestsOf(pod), -1);
  node.pods.delete(pod.metadata.uid);
  node.repellers.delete(pod.metadata.uid);
}

/** Every term is taken to be about the hostname, and about the pod's own namespace. */
const repels = (pod, other) =>
  pod.metadata.namespace === other.metadata.namespace &&
  antiAffinityOf(pod)?.some(({ labelSelector }) => matchesSelector(other.metadata.labels, labelSelector));

export function whyNotTolerated(pod, { spec }) {
  if (spec.unschedulable) return 'node(s) were unschedulable';
  const taint = spec.taints?.find((each) => isHard(each) && !isTolerated(each, pod.spec.tolerations));
  return taint && `node(s) had untolerated taint {${taint.key}: ${taint.value ?? ''}}`;
}

/** Why the pod does not fit the node, in kube-scheduler's words. */
export function whyNotOn(pod, node, requests = requestsOf(pod)) {
  const untolerated = whyNotTolerated(pod, node);
  if (untolerated) return untolerated;
  const { affinity, nodeSelector } = pod.spec;
  const isSelected = !nodeSelector || matchesSelector(node.labels, { matchLabels: nodeSelector });
  if (!isSelected || requiredTermsOf(affinity)?.some((term) => matchesTerm(node, term)) === false)
    return "node(s) didn't match Pod's node affinity/selector";
  const resource = lacking(requests, node.used, node.allocatable);
  if (resource) return resource === 'pods' ? 'Too many pods' : `Insufficient ${resource}`;
  for (const other of (antiAffinityOf(pod) ? node.pods : node.repellers).values()) {
    if (repels(pod, other) || repels(other, pod)) return "node(s) didn't match pod anti-affinity rules";
  }
  return undefined;
}
