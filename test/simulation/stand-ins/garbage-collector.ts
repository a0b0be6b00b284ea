// The controllers that delete things: the garbage collector, the pod garbage collector and the namespace controller.
import { controllerOf, isFinished } from '../../../src/api/objects.ts';
import { Claims, Jobs, Namespaces, Nodes, Pods, ReplicaSets, ResourceClaims } from '../../../src/kube/kinds.ts';
import { KINDS } from '../api-server/server.ts';
import { Grouping } from '../grouping.ts';
import { isDeleted, withConditions, withSpec, withStatus } from '../pods.ts';
import { reconciling } from './work-queue.ts';

const OWNERS = { Job: Jobs, ReplicaSet: ReplicaSets, Pod: Pods };

export const ownerReferenceTo = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  apiVersion,
  kind,
  name,
  uid,
  controller: true,
});

function collectOrphans(cluster, kind, dependents) {
  const { server, clock, random } = cluster;
  const isOrphan = (object) => {
    const owner = controllerOf(object);
    const ref = { namespace: object.metadata.namespace, name: owner?.name };
    return !!OWNERS[owner?.kind] && server.get(OWNERS[owner.kind], ref)?.metadata.uid !== owner.uid;
  };
  const collect = (uid) =>
    clock.after(random.between(5, 200), () => {
      for (const { metadata } of dependents.get(uid).filter(isOrphan)) server.delete(kind, metadata);
    });
  for (const owner of Object.values(OWNERS)) {
    server.on(
      owner,
      (next, previous) => !next && dependents.first(previous.metadata.uid) && collect(previous.metadata.uid),
    );
  }
  server.on(kind, (next, previous) => !previous && isOrphan(next) && collect(controllerOf(next).uid));
}

/** No kubelet will ever end a pod whose node has gone, or one that was deleted before it had a node. */
function collectPods(cluster) {
  const { server, clock } = cluster;
  const collect = reconciling(cluster, Pods, 5000, (pod) => {
    const { nodeName } = pod.spec;
    if (nodeName ? server.get(Nodes, { name: nodeName }) : !isDeleted(pod)) return;
    const mark = {
      type: 'DisruptionTarget',
      status: 'True',
      reason: 'DeletionByPodGC',
      message: 'PodGC: node no longer exists',
    };
    if (!isFinished(pod))
      server.commit(
        Pods,
        withConditions(withStatus(pod, { phase: 'Failed' }), nodeName ? [mark] : [], clock.timestamp),
      );
    server.delete(Pods, pod.metadata, { gracePeriodSeconds: 0 });
  });
  server.on(Pods, (pod) => pod && !pod.spec.nodeName && isDeleted(pod) && collect(pod.metadata));
  server.on(Nodes, (node, previous) => {
    if (!node)
      for (const pod of server.list(Pods)) if (pod.spec.nodeName === previous.metadata.name) collect(pod.metadata);
  });
}

function emptyNamespaces(cluster) {
  const { server } = cluster;
  const terminating = new Set();
  const sync = reconciling(cluster, Namespaces, 1000, (namespace) => {
    const { name } = namespace.metadata;
    if (!isDeleted(namespace)) return;
    for (const kind of cluster.random.shuffled(KINDS)) {
      for (const object of server.list(kind, name)) if (!isDeleted(object)) server.delete(kind, object.metadata);
    }
    if (KINDS.every((kind) => server.list(kind, name).length === 0))
      server.commit(Namespaces, withSpec(namespace, { finalizers: undefined }));
  });
  server.on(Namespaces, (namespace, previous) => {
    if (!namespace) return void terminating.delete(previous.metadata.name);
    if (!isDeleted(namespace)) return;
    terminating.add(namespace.metadata.name);
    sync(namespace.metadata);
  });
  server.observers.push((_, next, previous) => {
    if (!next && terminating.has(previous.metadata.namespace)) sync({ name: previous.metadata.namespace });
  });
}

export function runGarbageCollectors(cluster) {
  collectOrphans(cluster, Pods, cluster.podsByOwner);
  for (const kind of [Claims, ResourceClaims])
    collectOrphans(cluster, kind, new Grouping(cluster.server, kind, (claim) => controllerOf(claim)?.uid));
  collectPods(cluster);
  emptyNamespaces(cluster);
}
