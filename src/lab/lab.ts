import { join } from 'node:path';
import { pino } from 'pino';
import { remoteName } from '../api/schema-parts.ts';
import { StorageClasses } from '../kube/kinds.ts';
import { childOf } from '../kube/pause.ts';
import { messageOf } from '../telemetry/logger.ts';
import { findBinaries, findCoreDns, type BinarySource } from './binaries.ts';
import {
  startControlPlane,
  whenControllersRun,
  type Cluster,
  type ControlPlaneOptions,
  type Etcd,
} from './control-plane.ts';
import { runDeviceDriver } from './device-driver.ts';
import { LabFolder } from './folder.ts';
import {
  extenderSettings,
  freeEndpoints,
  installSpillway,
  registerRemote,
  startGateway,
  whenSpillwayServes,
  type Endpoints,
  type LabGateway,
} from './install.ts';
import { runSimulatedKubelet } from './kubelet/kubelet.ts';
import { freePort } from './ports.ts';
import { HOST_PATH_CLASS, runHostPathProvisioner } from './provisioner.ts';
import { networksFor } from './real-node/network.ts';
import { checkRealNodes, startRealNode, type RealNode, type RealNodeOptions } from './real-node/node.ts';
import { packRelay } from './real-node/relay-image.ts';
import { createSwitch } from './real-node/switch.ts';
import { partName, type Site } from './site.ts';
import { Supervisor } from './supervisor.ts';

const HOME = 'home';
/** There are 16 blocks of pod addresses, and home takes one. */
const MAX_REMOTES = 15;

export interface LabOptions {
  dir: string;
  binaries: BinarySource;
  remotes: string[];
  /** The Kubernetes releases of home and of the remotes, where they are not the default. */
  homeRelease?: string;
  remoteRelease?: string;
  /** False gives bare clusters, with nothing of Spillway installed. */
  spillway?: boolean;
  /** Home's own scheduler calls the extender, and there is no second one. */
  oneScheduler?: boolean;
  audit?: boolean;
  /** Added to `spillway run`. */
  spillwayArgs?: string[];
  realNodes?: RealNodeOptions;
  /** How many devices each simulated node of a remote has, unless its annotation says otherwise. */
  devices?: number;
  /** How long home waits for a node's heartbeat before it evicts the node's pods. */
  nodeGraceMs?: number;
  progress: (message: string) => void;
  /** Ends the lab, even while it starts. */
  signal: AbortSignal;
}

/** The content of lab.json. */
export interface LabInfo {
  kubectl: string;
  clusters: Record<string, { kubeconfig: string; apiServerPid?: number; etcd: Etcd; realNode?: RealNode }>;
  spillway?: Endpoints & { pid?: number };
  gateway?: LabGateway & { pid?: number };
  /** Every process, by the name of its log. */
  pids: Record<string, number>;
}

export interface Lab {
  home: Cluster;
  remotes: Cluster[];
  /** By the name of their cluster. */
  realNodes: Map<string, RealNode>;
  kubectl: string;
  waitFor: Supervisor['waitFor'];
  /** Resolves when every process has gone. */
  stop(): Promise<void>;
}

function checkRemoteNames(names: string[]): void {
  if (names.length > MAX_REMOTES) throw new Error(`a lab takes at most ${MAX_REMOTES} remotes, not ${names.length}`);
  for (const [index, name] of names.entries()) {
    if (name === HOME) throw new Error(`a remote cannot be named "${HOME}": that is the lab's own cluster`);
    if (names.indexOf(name) !== index) throw new Error(`the remote "${name}" is named twice`);
    if (!remoteName.safeParse(name).success) {
      throw new Error(
        `${JSON.stringify(name)} is not a valid remote name: use up to 54 lower-case letters, digits and inner hyphens`,
      );
    }
  }
}

async function startCluster(
  site: Site,
  name: string,
  index: number,
  { devices = 0, ...settings }: ControlPlaneOptions & Pick<LabOptions, 'devices'>,
): Promise<Cluster> {
  const cluster = await startControlPlane(site, name, settings);
  const dest = site.folder.logPath(partName(name, 'kubelet'));
  const log = pino({ base: undefined, serializers: { err: messageOf } }, pino.destination({ dest, append: false }));
  const options = { client: cluster.client, log, network: index + 1, port: await freePort() };
  site.supervisor.track(runSimulatedKubelet(options, site.supervisor.signal));
  await cluster.client.create(StorageClasses, HOST_PATH_CLASS);
  site.supervisor.track(runHostPathProvisioner(cluster.client, log, site.supervisor.signal));
  site.supervisor.track(
    runDeviceDriver({ client: cluster.client, log, defaultCount: devices }, site.supervisor.signal),
  );
  return cluster;
}

/** `relayImages` go to the remotes' nodes alone. */
async function startRealNodes(
  site: Site,
  remoteSite: Site,
  clusters: Cluster[],
  relayImages: string[],
  options?: RealNodeOptions,
) {
  const nodes = new Map<string, RealNode>();
  const nodeSwitch = options?.areLinked ? createSwitch(site) : undefined;
  await Promise.all(
    clusters.map(async (cluster) => {
      const network = site.networks.get(cluster.name);
      if (!network) return;
      nodes.set(
        cluster.name,
        await startRealNode(cluster.name === HOME ? site : remoteSite, cluster, network, {
          ...options,
          images: [...(options?.images ?? []), ...(cluster.name === HOME ? [] : relayImages)],
          reachable: clusters,
          nodeSwitch,
        }),
      );
    }),
  );
  return nodes;
}

/** The two sites differ only in their binaries. */
async function assemble(site: Site, remoteSite: Site, options: LabOptions): Promise<Omit<Lab, 'stop'>> {
  const { supervisor, folder } = site;
  const { devices, nodeGraceMs, oneScheduler, spillwayArgs: extraArgs = [] } = options;
  const endpoints = options.spillway === false ? undefined : await freeEndpoints();
  const install = endpoints && { endpoints, oneScheduler, extraArgs };
  const schedulerSettings = endpoints && oneScheduler ? extenderSettings(endpoints) : undefined;
  const homeStarted = startCluster(site, HOME, 0, { nodeGraceMs, schedulerSettings });
  const [home, remotes] = await Promise.all([
    homeStarted,
    Promise.all(options.remotes.map((name, index) => startCluster(remoteSite, name, index + 1, { devices }))),
    install && homeStarted.then((cluster) => installSpillway(site, cluster, install)),
  ]);
  const clusters = [home, ...remotes];
  // A tunnel needs a relay that really runs, and Services that lead to it.
  const hasTunnels = !!install && !!options.realNodes?.kubeProxy && remotes.some(({ name }) => site.networks.has(name));
  const relayImages = hasTunnels ? [packRelay(folder.statePath('relay-image'))] : [];
  const realNodes = await startRealNodes(site, remoteSite, clusters, relayImages, options.realNodes);
  const gatewayAddress = (site.networks.get(HOME) ?? [...site.networks.values()][0])?.hostAddress ?? '';
  const gateway = hasTunnels ? await startGateway(site, home, gatewayAddress) : undefined;
  if (install) {
    await Promise.all(
      remotes.map((remote) => registerRemote(home, remote, realNodes.get(remote.name)?.apiServers[HOME])),
    );
    await whenSpillwayServes(site, home, options.remotes, install);
  }
  await Promise.all(clusters.map((cluster) => whenControllersRun(site, cluster)));

  const kubectl = join(site.binDir, 'kubectl');
  const publish = () => {
    const { pids } = supervisor;
    const entries = clusters.map(
      ({ name, kubeconfig, etcd }) =>
        [
          name,
          { kubeconfig, apiServerPid: pids[partName(name, 'kube-apiserver')], etcd, realNode: realNodes.get(name) },
        ] as const,
    );
    const spillway = endpoints && { pid: pids.spillway, ...endpoints };
    folder.writeInfo({
      kubectl,
      clusters: Object.fromEntries(entries),
      spillway,
      gateway: gateway && { pid: pids.gateway, ...gateway },
      pids,
    } satisfies LabInfo);
  };
  supervisor.ready = true;
  supervisor.starts.on(publish, supervisor.signal);
  publish();
  return { home, remotes, realNodes, kubectl, waitFor: (what, check) => supervisor.waitFor(what, check) };
}

/** Resolves once everything is ready and lab.json is written. If it throws, nothing is left running. */
export async function startLab(options: LabOptions): Promise<Lab> {
  const { progress } = options;
  checkRemoteNames(options.remotes);
  if (options.realNodes) checkRealNodes(options.realNodes, [HOME, ...options.remotes]);
  const networks = networksFor(options.realNodes?.clusters ?? [], HOME, options.realNodes?.haveSamePodRange);
  const binDir = await findBinaries(options.binaries, progress, options.signal, options.homeRelease);
  const remoteBinDir = await findBinaries(options.binaries, progress, options.signal, options.remoteRelease);
  const coreDns = options.realNodes?.dns ? await findCoreDns(options.binaries, progress, options.signal) : undefined;
  const folder = new LabFolder(options.dir);
  folder.claim();
  const life = childOf(options.signal);
  const supervisor = new Supervisor(folder, progress, life.signal);
  const stop = async () => {
    life.abort();
    await supervisor.stopped();
    folder.release();
  };
  try {
    progress(`Starting real Kubernetes control planes: ${[HOME, ...options.remotes].join(', ')}`);
    const site = { audit: options.audit, binDir, coreDns, folder, supervisor, networks };
    return { ...(await assemble(site, { ...site, binDir: remoteBinDir }, options)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
