import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { messageOf } from '../telemetry/logger.ts';

const KUBERNETES = '1.34.3';
const ETCD = '3.4.16';
const PACKAGES = [`kubernetes-server=${KUBERNETES}`, `kubernetes-client=${KUBERNETES}`, `etcd=${ETCD}`];
const PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl'];

export interface BinarySource {
  /** The user's own folder, which is taken as it is. */
  ownDir?: string;
  cacheDir: string;
}

const missingFrom = (dir: string) => PROGRAMS.filter((program) => !existsSync(join(dir, program)));

async function micromambaCreate(prefix: string, signal: AbortSignal): Promise<void> {
  const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge', ...PACKAGES];
  const child = spawn('micromamba', args, { stdio: ['ignore', 2, 2], signal, killSignal: 'SIGKILL' });
  const [code] = await once(child, 'exit').catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw new Error(`cannot run micromamba: ${messageOf(error)}`);
    throw new Error(
      'the lab needs Kubernetes binaries, and micromamba, which fetches them, is not on the PATH. ' +
        'Install micromamba (https://mamba.readthedocs.io), ' +
        `or set SPILLWAY_LAB_BIN to a folder that holds ${PROGRAMS.join(', ')}`,
    );
  });
  if (code !== 0) throw new Error(`micromamba could not install ${PACKAGES.join(' ')}; its output is above`);
}

/** The folder that holds the lab's programs, installed first if need be. */
export async function findBinaries(
  { ownDir, cacheDir }: BinarySource,
  progress: (message: string) => void,
  signal: AbortSignal,
): Promise<string> {
  if (ownDir) {
    const missing = missingFrom(ownDir);
    if (missing.length > 0) throw new Error(`SPILLWAY_LAB_BIN is ${ownDir}, which lacks ${missing.join(', ')}`);
    return resolve(ownDir);
  }
  const prefix = resolve(cacheDir, `kubernetes-${KUBERNETES}-etcd-${ETCD}`);
  const binDir = join(prefix, 'bin');
  const isInstalled = () => missingFrom(binDir).length === 0;
  if (isInstalled()) return binDir;

  progress(`Installing Kubernetes ${KUBERNETES} and etcd ${ETCD} from conda-forge into ${prefix} (once)`);
  await mkdir(cacheDir, { recursive: true });
  // Installed aside and then renamed, so that no lab ever sees half an install.
  const staging = await mkdtemp(`${prefix}.partial-`);
  try {
    await micromambaCreate(join(staging, 'env'), signal);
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
