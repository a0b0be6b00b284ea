import { perObject } from '../api/memo.ts';
import { virtualNodeName } from '../api/names.ts';
import { isFinished, namespaceOf, timeMs, timestamp, uidOf } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remote } from '../cache/remote.ts';
import { systemClock } from '../kube/clock.ts';
import { hasCode } from '../kube/errors.ts';
import { Nodes, pathOf } from '../kube/kinds.ts';
import { BadRequest } from '../serving/requests.ts';
import type { Logger } from '../telemetry/logger.ts';
import { Exposition } from './exposition.ts';

/** For all the nodes together, since Prometheus and metrics-server give a scrape ten seconds. */
const TIMEOUT_MS = 8000;
const NODES_AT_ONCE = 32;

export interface Usage {
  startTime?: string;
  cpu?: { time?: string; usageNanoCores?: number; usageCoreNanoSeconds?: number };
  memory?: { time?: string; usageBytes?: number; workingSetBytes?: number; rssBytes?: number };
}

export interface PodStats extends Usage {
  podRef: { name: string; namespace: string; uid: string };
  containers?: (Usage & { name: string })[];
}

export interface Summary {
  node: Usage & { nodeName: string };
  pods: PodStats[];
}

const isAmount = (value: unknown): boolean => value === undefined || Number.isFinite(value);

/** One node's bad figure must not spoil a counter of the whole virtual node. */
const isReadable = ({ podRef, containers = [] }: Partial<PodStats>): boolean =>
  !!podRef &&
  containers.every(({ cpu, memory }) =>
    [cpu?.usageNanoCores, cpu?.usageCoreNanoSeconds, memory?.usageBytes, memory?.workingSetBytes].every(isAmount),
  );

async function statsOn(
  remote: Remote,
  log: Logger,
  node: string,
  brief: boolean,
  timeoutMs: number,
): Promise<PodStats[]> {
  try {
    const path = pathOf(Nodes, { name: node }, 'proxy/stats/summary');
    const summary = await remote.connection.client.call<Partial<Summary>>({
      path,
      query: { only_cpu_and_memory: brief },
      timeoutMs,
    });
    return (summary.pods ?? []).filter(isReadable);
  } catch (err) {
    if (hasCode(err, 403))
      throw new BadRequest(
        `${remote.name}: its credential may not read usage: run "spillway remote add ${remote.name} --stats"`,
        503,
      );
    // One dead node must not hide the usage of the others.
    log.debug({ err, node }, "cannot read a node's usage");
    return [];
  }
}

/** The remotes that refused the last read. Prometheus asks all day, so these get one request and not one for each node. */
const refusing = new WeakSet<Remote>();

/** A dead node holds up only its own worker. Nodes that have not answered in time are left out. */
async function statsOnAll(remote: Remote, log: Logger, nodes: string[], brief: boolean): Promise<PodStats[]> {
  const endMs = systemClock.monotonicMs() + TIMEOUT_MS;
  const leftMs = () => Math.floor(endMs - systemClock.monotonicMs());
  const waiting = [...nodes];
  const found: PodStats[][] = [];
  const readNext = async () => {
    const node = waiting.shift();
    if (node !== undefined) found.push(await statsOn(remote, log, node, brief, leftMs()));
  };
  const work = async () => {
    while (waiting.length > 0 && leftMs() > 0) await readNext();
  };
  try {
    if (refusing.delete(remote)) await readNext();
    await Promise.all(Array.from({ length: NODES_AT_ONCE }, work));
  } catch (error) {
    refusing.add(remote);
    throw error;
  }
  return found.flat();
}

/** Each virtual node's CPU time so far, and each of its containers' as last read, by the home pod's UID. */
const cpuCounterOf = perObject((_: Remote) => ({ total: 0, last: new Map<string, Map<string, number>>() }));

/** A node's counter never falls, or metrics-server drops the sample. So it keeps the time of pods that have ended. */
function countCpu(remote: Remote, pods: PodStats[], running: Set<string>): number {
  const counter = cpuCounterOf(remote);
  for (const uid of counter.last.keys()) if (!running.has(uid)) counter.last.delete(uid);
  for (const { podRef, containers = [] } of pods) {
    const last = counter.last.get(podRef.uid) ?? new Map<string, number>();
    counter.last.set(podRef.uid, last);
    for (const { name, startTime, cpu } of containers) {
      // A container that has been restarted counts from zero again.
      const key = `${name}/${startTime}`;
      const [before = 0, now = 0] = [last.get(key), cpu?.usageCoreNanoSeconds];
      counter.total += Math.max(0, now - before);
      last.set(key, Math.max(before, now));
    }
  }
  return counter.total;
}

/** The usage of this virtual node's own pods, under their home names. The node's usage is their sum. */
export async function readSummary(home: HomeCache, remote: Remote, log: Logger, brief: boolean): Promise<Summary> {
  const running = remote.cache.copies.all().filter(({ pod }) => pod.spec.nodeName && !isFinished(pod));
  const homeUids = new Map(running.map((copy) => [uidOf(copy.pod), copy.homeUid]));
  const nodes = [...new Set(running.map(({ pod }) => pod.spec.nodeName ?? ''))];
  const pods: PodStats[] = [];
  for (const stats of await statsOnAll(remote, log, nodes, brief)) {
    const pod = home.podsByUid.get(homeUids.get(stats.podRef.uid) ?? '');
    if (pod) pods.push({ ...stats, podRef: { name: pod.metadata.name, namespace: namespaceOf(pod), uid: uidOf(pod) } });
  }
  const containers = pods.flatMap((pod) => pod.containers ?? []);
  const sum = (amount: (usage: Usage) => number | undefined) =>
    containers.reduce((total, usage) => total + (amount(usage) ?? 0), 0);
  const time = timestamp(systemClock.nowMs());
  const nodeName = virtualNodeName(remote.name);
  const node = {
    nodeName,
    startTime: home.nodes.get(nodeName)?.metadata.creationTimestamp,
    cpu: {
      time,
      usageNanoCores: sum(({ cpu }) => cpu?.usageNanoCores),
      usageCoreNanoSeconds: countCpu(remote, pods, new Set(homeUids.values())),
    },
    memory: {
      time,
      usageBytes: sum(({ memory }) => memory?.usageBytes),
      workingSetBytes: sum(({ memory }) => memory?.workingSetBytes),
    },
  };
  return { node, pods };
}

/** The kubelet's `/metrics/resource`. metrics-server drops a sample that has no timestamp. */
export function resourceMetrics({ node, pods }: Summary): string {
  const text = new Exposition();
  const now = timestamp(systemClock.nowMs());
  const sample = (name: string, labels: Record<string, string>, value: number | undefined, time: string | undefined) =>
    text.add(name, labels, value, timeMs(time) ? time : now);
  const usage = (level: string, labels: Record<string, string>, { cpu, memory }: Usage) => {
    sample(`${level}_cpu_usage_seconds_total`, labels, (cpu?.usageCoreNanoSeconds ?? NaN) / 1e9, cpu?.time);
    sample(`${level}_memory_working_set_bytes`, labels, memory?.workingSetBytes, memory?.time);
  };
  usage('node', {}, node);
  for (const pod of pods) {
    const labels = { namespace: pod.podRef.namespace, pod: pod.podRef.name };
    usage('pod', labels, pod);
    for (const container of pod.containers ?? []) {
      const containerLabels = { container: container.name, ...labels };
      usage('container', containerLabels, container);
      sample('container_start_time_seconds', containerLabels, timeMs(container.startTime) / 1000, container.startTime);
    }
  }
  return text.toString();
}
