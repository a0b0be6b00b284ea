// What a virtual node tells Prometheus. Every path answers whatever the state of the remote, or kube-prometheus would
// report the kubelet as down. Spillway has alerts of its own for remotes and certificates, and no version of a kubelet's to
// report, so the series for those are left out.
//
// Every series has the label `node`. prometheus-operator lists one address for all virtual nodes, sometimes once for each,
// and the label makes their samples one series, which a sum then counts once.
import { virtualNodeName } from '../api/names.ts';
import { allContainersOf, timeMs, type Pod } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remote } from '../cache/remote.ts';
import { BadRequest } from '../serving/requests.ts';
import type { Logger } from '../telemetry/logger.ts';
import { Exposition } from './exposition.ts';
import { readSummary, type PodStats, type Usage } from './stats.ts';

/** The kubelet's `/metrics`. Rules join on `kubelet_node_name`, and fail if one address has two. */
export function kubeletMetrics(home: HomeCache, remote: string): string {
  const node = virtualNodeName(remote);
  const running = home.podsOn(remote).filter(({ status }) => status?.phase === 'Running');
  const containers = running.flatMap(
    ({ status }) => status?.containerStatuses?.filter(({ state }) => state?.running) ?? [],
  );
  const text = new Exposition();
  text.add('kubelet_node_name', { node }, 1);
  text.add('kubelet_running_pods', { node }, running.length);
  text.add('kubelet_running_containers', { container_state: 'running', node }, containers.length);
  return text.toString();
}

/** The kubelet's `/metrics/slis`. */
export function healthMetrics(remote: string): string {
  const text = new Exposition();
  text.add('kubernetes_healthcheck', { name: 'ping', type: 'healthz', node: virtualNodeName(remote) }, 1);
  return text.toString();
}

function addUsage(text: Exposition, labels: Record<string, string>, { cpu, memory, startTime }: Usage): void {
  const seconds = (cpu?.usageCoreNanoSeconds ?? NaN) / 1e9;
  text.add('container_cpu_usage_seconds_total', { ...labels, cpu: 'total' }, seconds, cpu?.time);
  text.add('container_memory_working_set_bytes', labels, memory?.workingSetBytes, memory?.time);
  text.add('container_memory_usage_bytes', labels, memory?.usageBytes, memory?.time);
  text.add('container_memory_rss', labels, memory?.rssBytes, memory?.time);
  text.add('container_start_time_seconds', labels, timeMs(startTime) / 1000, memory?.time);
}

/** As in cAdvisor, the whole pod has a series with no container and no image, which queries tell apart by those labels. */
function addPod(text: Exposition, node: string, pod: Pod, stats: PodStats): void {
  const { namespace, name, uid } = stats.podRef;
  const ofPod = { container: '', id: `/kubepods/pod${uid}`, image: '', name: '', namespace, node, pod: name };
  addUsage(text, ofPod, stats);
  const images = new Map(allContainersOf(pod.spec).map((container) => [container.name, container.image]));
  for (const usage of stats.containers ?? []) {
    // The remote's webhooks may have added containers, which home's pod does not have.
    const image = images.get(usage.name);
    const own = { container: usage.name, id: `${ofPod.id}/${usage.name}`, name: `${uid}_${usage.name}` };
    if (image) addUsage(text, { ...ofPod, ...own, image }, usage);
  }
}

/** The kubelet's `/metrics/cadvisor`, for the pods of these remotes, under their home names. */
export async function containerMetrics(home: HomeCache, remotes: Remote[], log: Logger): Promise<string> {
  const text = new Exposition();
  const addRemote = async (remote: Remote) => {
    const node = virtualNodeName(remote.name);
    const summary = await readSummary(home, remote, log, true).catch((error: unknown) => {
      // The remote was added without --stats.
      if (!(error instanceof BadRequest)) throw error;
    });
    text.add('container_scrape_error', { node }, Number(!summary || !!remote.connection.unavailable));
    for (const stats of summary?.pods ?? []) {
      const pod = home.podsByUid.get(stats.podRef.uid);
      if (pod) addPod(text, node, pod, stats);
    }
  };
  await Promise.all(remotes.map(addRemote));
  return text.toString();
}
