import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** Where Debian's packages put their programs, whatever the user's PATH. */
export const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
export const CNI_DIR = '/usr/lib/cni';
export const BUSYBOX = '/bin/busybox';

const has = (program: string) => SYSTEM_PATH.split(':').some((dir) => existsSync(join(dir, program)));
const attempt = (command: string, ...args: string[]) =>
  spawnSync(command, args, { env: { PATH: SYSTEM_PATH }, encoding: 'utf8' });

function missingPackages(kubeProxy: boolean): string[] {
  const installed = {
    containerd: has('containerd') && has('ctr'),
    runc: has('runc'),
    'containernetworking-plugins': existsSync(join(CNI_DIR, 'ptp')),
    // The image holds no library, and ldd fails on a program that needs none.
    'busybox-static': existsSync(BUSYBOX) && attempt('ldd', BUSYBOX).status !== 0,
    iproute2: has('ip'),
    nftables: !kubeProxy || has('nft'),
  };
  return Object.entries(installed).flatMap(([name, isInstalled]) => (isInstalled ? [] : [name]));
}

/** Why this machine cannot run a real node, or nothing if it can. */
export function obstacleToContainers({ kubeProxy = false } = {}): string | undefined {
  if (process.platform !== 'linux') return `real containers need Linux and root, and this is ${process.platform}`;
  if (process.getuid?.() !== 0) return 'real containers need Linux and root: run this as root';
  const missing = missingPackages(kubeProxy);
  if (missing.length > 0) return `real containers need more Debian packages: apt-get install ${missing.join(' ')}`;
  const trial = attempt('unshare', '--net', '--mount', '--cgroup', '--pid', '--fork', '--mount-proc', 'true');
  if (trial.status === 0) return undefined;
  const cause = trial.error?.message ?? trial.stderr.trim();
  return `real containers need the right to make namespaces, which an unprivileged container lacks (${cause})`;
}
