import { execFileSync } from 'node:child_process';
import { Resolver } from 'node:dns/promises';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { stringify } from 'yaml';
import { Nodes } from '../../kube/kinds.ts';
import { kubeconfigOf } from '../../kube/kubeconfig.ts';
import { SERVICE_RANGE, type Cluster } from '../control-plane.ts';
import { partName, type Site } from '../site.ts';
import { isSchedulable } from '../kubelet/nodes.ts';
import { nodeCgroups } from './cgroups.ts';
import { packBusybox } from './image.ts';
import { relayToLoopback, type NodeNetwork } from './network.ts';
import { obstacleToContainers, SYSTEM_PATH } from './requirements.ts';
import { BOOT, ENTER, SWEEP } from './scripts.ts';
import { CLUSTER_DOMAIN, settingsFiles } from './settings.ts';
import { sweepAfterwards } from './sweeper.ts';
import type { NodeSwitch } from './switch.ts';

export interface RealNodeOptions {
  /** The clusters that get one real node each. */
  clusters: string[];
  kubeProxy?: boolean;
  /** Each node runs CoreDNS for its own cluster, and its pods ask that. */
  dns?: boolean;
  /** The nodes and their pods can reach each other, as on a Routed network. */
  areLinked?: boolean;
  /** Every node gives its pods the same addresses, as clusters that were set up apart often do. */
  haveSamePodRange?: boolean;
  /** Paths of image archives, imported beside busybox. */
  images?: string[];
}

export interface RealNode {
  name: string;
  address: string;
  /** Each cluster's API server, as this node's containers reach it. */
  apiServers: Record<string, string>;
}

export function checkRealNodes(
  { clusters, kubeProxy, areLinked, haveSamePodRange, images = [] }: RealNodeOptions,
  labClusters: string[],
): void {
  const unknown = clusters.find((name) => !labClusters.includes(name));
  if (unknown !== undefined) {
    throw new Error(`cannot give ${JSON.stringify(unknown)} a real node: the clusters are ${labClusters.join(', ')}`);
  }
  if (areLinked && new Set(clusters).size < 2)
    throw new Error('--link-nodes needs two real nodes or more: try --containers-on home,east');
  if (areLinked && haveSamePodRange)
    throw new Error('linked nodes need pod addresses of their own: leave out --same-pod-range');
  const absent = images.find((path) => !statSync(path, { throwIfNoEntry: false })?.isFile());
  if (absent !== undefined) throw new Error(`the image archive ${JSON.stringify(absent)} is not a file`);
  const obstacle = obstacleToContainers({ kubeProxy });
  if (obstacle) throw new Error(obstacle);
}

const portOf = ({ access }: Cluster) => Number(new URL(access.cluster.server).port);

/** Resolves once the cluster's scheduler may use the node. Its containers can reach every cluster of `reachable`. */
export async function startRealNode(
  site: Site,
  cluster: Cluster,
  network: NodeNetwork,
  {
    kubeProxy,
    images = [],
    reachable,
    nodeSwitch,
  }: Omit<RealNodeOptions, 'clusters'> & { reachable: Cluster[]; nodeSwitch?: NodeSwitch },
): Promise<RealNode> {
  const { binDir, coreDns, folder, supervisor } = site;
  const missing = ['kubelet', ...(kubeProxy ? ['kube-proxy'] : [])].filter((file) => !existsSync(join(binDir, file)));
  if (missing.length > 0) throw new Error(`a real node needs ${missing.join(' and ')}, which ${binDir} lacks`);

  supervisor.signal.throwIfAborted();
  const name = `${cluster.name}-node`;
  const urlOf = (target: Cluster) => `https://${network.hostAddress}:${portOf(target)}`;
  const access = { ...cluster.access, cluster: { ...cluster.access.cluster, server: urlOf(cluster) } };
  const files = {
    ...settingsFiles(network, !!coreDns),
    'boot.sh': BOOT,
    'ca.crt': readFileSync(cluster.caFile, 'utf8'),
    kubeconfig: stringify(kubeconfigOf(access, cluster.name)),
  };
  const dir = join('nodes', cluster.name);
  for (const [file, content] of Object.entries(files)) folder.writeState(join(dir, 'settings', file), content);
  const emptyLog = (program: string) => {
    const path = folder.logPath(partName(name, program));
    writeFileSync(path, '');
    return path;
  };
  const cgroups = nodeCgroups(network.name);
  const peers = nodeSwitch?.networks.filter((other) => other !== network) ?? [];
  const env = {
    PATH: SYSTEM_PATH,
    BIN: binDir,
    SETTINGS: folder.statePath(dir, 'settings'),
    CGROUPS: cgroups.map((cgroup) => `${cgroup.mountPoint} ${cgroup.dir}`).join('\n'),
    LINK: network.name,
    NODE_NAME: name,
    NODE_ADDRESS: network.nodeAddress,
    HOST_ADDRESS: network.hostAddress,
    RANGE: network.range,
    POD_RANGE: network.isReachable ? network.podRange : '',
    SERVICE_RANGE,
    SWITCH: nodeSwitch?.name ?? '',
    PEERS: peers.map(({ range, nodeAddress }) => `${range} ${nodeAddress}`).join('\n'),
    CONTAINERD_LOG: emptyLog('containerd'),
    KUBELET_LOG: emptyLog('kubelet'),
    KUBE_PROXY_LOG: kubeProxy ? emptyLog('kube-proxy') : '',
    COREDNS: coreDns ?? '',
    COREDNS_LOG: coreDns ? emptyLog('coredns') : '',
  };
  const archives = [packBusybox(folder.statePath(dir, 'image')), ...images.map((path) => resolve(path))];
  sweepAfterwards(site, SWEEP, env);
  for (const cgroup of cgroups) mkdirSync(cgroup.dir, { recursive: true });
  // While the link is down, a call to the node would otherwise leave by the host's default route.
  execFileSync('ip', ['route', 'replace', 'unreachable', network.range], { env });
  supervisor.keepRunning({ name, command: '/bin/sh', args: ['-euc', ENTER, 'enter', ...archives], env });

  for (const target of reachable) {
    await supervisor.waitFor(`the link to ${name}`, async () => {
      await relayToLoopback(network, portOf(target), supervisor.signal);
      return true;
    });
  }
  await supervisor.waitFor(`the node ${name} to be Ready (see ${env.KUBELET_LOG})`, async () =>
    isSchedulable(await cluster.client.get(Nodes, { name })),
  );
  if (coreDns) {
    const resolver = new Resolver({ timeout: 500, tries: 1 });
    resolver.setServers([network.nodeAddress]);
    await supervisor.waitFor(
      `CoreDNS on ${name} to answer (see ${env.COREDNS_LOG})`,
      async () => (await resolver.resolve4(`kubernetes.default.svc.${CLUSTER_DOMAIN}`)).length > 0,
    );
  }
  const apiServers = Object.fromEntries(reachable.map((target) => [target.name, urlOf(target)]));
  return { name, address: network.nodeAddress, apiServers };
}
