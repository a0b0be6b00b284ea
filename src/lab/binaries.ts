import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { messageOf } from '../telemetry/logger.ts';

export const KUBERNETES = '1.34.3';
/** conda-forge's build of each minor version that the lab can run. */
const PATCH_RELEASES = ['1.30.3', '1.31.4', '1.32.3', '1.33.4', KUBERNETES];
const ETCD = '3.4.16';
const PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl'];

export interface BinarySource {
  /** The user's own folder, which is taken as it is for each cluster that is not given a version. */
  ownDir?: string;
  cacheDir: string;
}

/** Pinned conda-forge packages, which are installed together. */
export interface Toolset {
  /** For messages. */
  title: string;
  /** Its name in the cache. */
  folder: string;
  packages: string[];
  programs: string[];
  /** What to say if micromamba is missing. */
  withoutMicromamba?: string;
}

/** The release that stands for a version such as `1.30`. */
export function releaseOf(version: string): string {
  const wanted = version.replace(/^v/, '');
  const release = PATCH_RELEASES.find((each) => each === wanted || each.replace(/\.\d+$/, '') === wanted);
  if (release) return release;
  throw new RangeError(`The lab has Kubernetes ${PATCH_RELEASES.join(', ')}. Give one of these, or its minor version.`);
}

const clusterTools = (release: string): Toolset => ({
  title: `Kubernetes ${release} and etcd ${ETCD}`,
  folder: `kubernetes-${release}-etcd-${ETCD}`,
  packages: [`kubernetes-server=${release}`, `kubernetes-client=${release}`, `etcd=${ETCD}`],
  programs: PROGRAMS,
  withoutMicromamba:
    'the lab needs Kubernetes binaries, and micromamba, which fetches them, is not on the PATH. ' +
    'Install micromamba (https://mamba.readthedocs.io), ' +
    `or set SPILLWAY_LAB_BIN to a folder that holds ${PROGRAMS.join(', ')}`,
});

const COREDNS = '1.8.4';

const DNS_TOOLS: Toolset = {
  title: `CoreDNS ${COREDNS}`,
  folder: `coredns-${COREDNS}`,
  packages: [`coredns=${COREDNS}`],
  programs: ['coredns'],
};

const missingFrom = (dir: string, programs: string[]) => programs.filter((program) => !existsSync(join(dir, program)));

async function micromambaCreate(tools: Toolset, prefix: string, signal: AbortSignal): Promise<void> {
  const { title, packages, withoutMicromamba } = tools;
  const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge', ...packages];
  const child = spawn('micromamba', args, { stdio: ['ignore', 'pipe', 'pipe'], signal, killSignal: 'SIGKILL' });
  const output = Promise.all([text(child.stdout), text(child.stderr)]).catch(() => []);
  const [code] = await once(child, 'exit').catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw new Error(`cannot run micromamba: ${messageOf(error)}`);
    throw new Error(
      withoutMicromamba ?? `${title} is fetched by micromamba (https://mamba.readthedocs.io), which is not on the PATH`,
    );
  });
  if (code !== 0) throw new Error(`micromamba could not install ${packages.join(' ')}:\n${(await output).join('')}`);
}

/** The folder that holds the lab's programs, installed first if need be. */
export async function findBinaries(
  { ownDir, cacheDir }: BinarySource,
  progress: (message: string) => void,
  signal: AbortSignal,
  release?: string,
): Promise<string> {
  if (ownDir && !release) {
    const missing = missingFrom(ownDir, PROGRAMS);
    if (missing.length > 0) throw new Error(`SPILLWAY_LAB_BIN is ${ownDir}, which lacks ${missing.join(', ')}`);
    return resolve(ownDir);
  }
  return installOnce(clusterTools(release ?? KUBERNETES), cacheDir, progress, signal);
}

/** The path of CoreDNS, which is installed first unless the user's own folder has it. */
export async function findCoreDns(
  { ownDir, cacheDir }: BinarySource,
  progress: (message: string) => void,
  signal: AbortSignal,
): Promise<string> {
  const isOwn = ownDir && missingFrom(ownDir, DNS_TOOLS.programs).length === 0;
  return resolve(isOwn ? ownDir : await installOnce(DNS_TOOLS, cacheDir, progress, signal), 'coredns');
}

/** Installs the toolset unless the cache has it, and returns the folder that holds its programs. */
export async function installOnce(
  tools: Toolset,
  cacheDir: string,
  progress: (message: string) => void,
  signal: AbortSignal,
): Promise<string> {
  const prefix = resolve(cacheDir, tools.folder);
  const binDir = join(prefix, 'bin');
  const isInstalled = () => missingFrom(binDir, tools.programs).length === 0;
  if (isInstalled()) return binDir;

  progress(`Installing ${tools.title} from conda-forge into ${prefix} (once)`);
  await mkdir(cacheDir, { recursive: true });
  // Installed aside and then renamed, so that no lab ever sees half an install.
  const staging = await mkdtemp(`${prefix}.partial-`);
  try {
    await micromambaCreate(tools, join(staging, 'env'), signal);
    if (existsSync(prefix) && !isInstalled()) await rm(prefix, { recursive: true, force: true });
    await rename(join(staging, 'env'), prefix).catch((error: unknown) => {
      // Another lab may have finished the same install first.
      if (!isInstalled()) throw error;
    });
  } finally {
    await rm(staging, { recursive: true, force: true, maxRetries: 3 });
  }
  return binDir;
}
