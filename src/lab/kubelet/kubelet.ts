import { keyOf, type Pod } from '../../api/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { systemClock } from '../../kube/clock.ts';
import { ignoring } from '../../kube/errors.ts';
import { Informer } from '../../kube/informer.ts';
import { Leases, Nodes, Pods } from '../../kube/kinds.ts';
import { nodeLease } from '../../kube/leases.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import type { Logger } from '../../telemetry/logger.ts';
import { nextNodeStatus, SIMULATED_LABEL } from './nodes.ts';
import { planPod } from './pod-plan.ts';

const HEARTBEAT_MS = 10_000;

export interface KubeletOptions {
  client: KubeClient;
  log: Logger;
  /** Which /20 of 198.19.0.0/16 pods get their addresses from. EndpointSlices reject loopback ones. */
  network: number;
  /** The kubelet port that nodes announce. Nothing is served there. */
  port: number;
}

/** Plays the kubelet of every labelled Node of one cluster, until the signal aborts. */
export async function runSimulatedKubelet(options: KubeletOptions, signal: AbortSignal): Promise<void> {
  const { client, log, network, port } = options;
  const nodes = new Informer(Nodes, { log, labelSelector: `${SIMULATED_LABEL}=true` });
  const pods = new Informer(Pods, { log, fieldSelector: 'spec.nodeName!=' });
  const startedMs = new Map<string, number>();
  const stoppingMs = new Map<string, number>();
  let addresses = 0;
  const newIp = () => {
    const block = (network % 16) * 16 + (Math.floor(addresses / 254) % 16);
    return `198.19.${block}.${(addresses++ % 254) + 1}`;
  };
  const isOurs = (pod: Pod | undefined): pod is Pod => nodes.get(pod?.spec.nodeName ?? '') !== undefined;

  async function reconcileNode(name: string): Promise<number | undefined> {
    const node = nodes.get(name);
    if (!node) return undefined;
    const status = nextNodeStatus(node, port, Date.now());
    if (status) nodes.assume(await client.replace(Nodes, { ...node, status }, 'status'));
    else await client.apply(Leases, nodeLease(node, Date.now()));
    return HEARTBEAT_MS;
  }

  async function reconcilePod(key: string): Promise<number | undefined> {
    const pod = pods.get(key);
    if (!isOurs(pod)) return undefined;
    const step = planPod(pod, {
      nowMs: Date.now(),
      startedMs: startedMs.get(key),
      stoppingMs: stoppingMs.get(key),
      newIp,
    });
    if (step?.kind === 'delete') await client.delete(Pods, pod.metadata, 0);
    if (step?.kind === 'write') {
      const written = await client.replace(Pods, { ...pod, status: step.status }, 'status').catch(ignoring(404));
      if (written && step.startsContainers) startedMs.set(key, Date.now());
      if (written) pods.assume(written);
    }
    return step?.kind === 'wait' ? step.ms : undefined;
  }

  const nodeQueue = new WorkQueue({
    clock: systemClock,
    log,
    reconcile: reconcileNode,
    concurrency: 8,
    maxRetryMs: 2000,
  });
  const podQueue = new WorkQueue({
    clock: systemClock,
    log,
    reconcile: reconcilePod,
    concurrency: 16,
    maxRetryMs: 2000,
  });
  nodes.changes.on((node, previous, name) => {
    nodeQueue.add(name);
    if (!node || previous) return;
    for (const pod of pods.values()) if (pod.spec.nodeName === name) podQueue.add(keyOf(pod.metadata));
  });
  pods.changes.on((pod, _previous, key) => {
    if (!pod) startedMs.delete(key);
    if (!pod?.metadata.deletionTimestamp) stoppingMs.delete(key);
    else if (!stoppingMs.has(key)) stoppingMs.set(key, Date.now());
    if (!pod || isOurs(pod)) podQueue.add(key);
  });
  await Promise.all([nodes.run(client, signal), pods.run(client, signal), nodeQueue.run(signal), podQueue.run(signal)]);
}
