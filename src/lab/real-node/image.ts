import { execFileSync, spawnSync } from 'node:child_process';
import { hash } from 'node:crypto';
import {
  chmodSync,
  copyFileSync,
  cpSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { BUSYBOX, SYSTEM_PATH } from './requirements.ts';

export const BUSYBOX_IMAGE = 'lab.test/busybox:1';
/** A second tag of the busybox image, for trying a change of image. */
const NEXT_BUSYBOX_IMAGE = 'lab.test/busybox:2';
export const SANDBOX_IMAGE = 'lab.test/pause:1';

const CONFIGS = {
  [BUSYBOX_IMAGE]: { Cmd: ['sh'], Env: ['PATH=/bin', 'IMAGE_VERSION=1'] },
  [NEXT_BUSYBOX_IMAGE]: { Cmd: ['sh'], Env: ['PATH=/bin', 'IMAGE_VERSION=2'] },
  [SANDBOX_IMAGE]: { Cmd: ['sleep', 'inf'], Env: ['PATH=/bin'] },
};

const output = (command: string, ...args: string[]) =>
  execFileSync(command, args, { env: { PATH: SYSTEM_PATH }, encoding: 'utf8' });

export function writeBusyboxRoot(root: string): void {
  for (const [dir, mode] of Object.entries({ '.': 0o755, bin: 0o755, etc: 0o755, root: 0o700, tmp: 0o1777 })) {
    mkdirSync(join(root, dir), { recursive: true });
    chmodSync(join(root, dir), mode);
  }
  copyFileSync(BUSYBOX, join(root, 'bin/busybox'));
  for (const applet of output(BUSYBOX, '--list').trim().split('\n')) {
    if (applet !== 'busybox') symlinkSync('busybox', join(root, 'bin', applet));
  }
  writeFileSync(join(root, 'etc/passwd'), 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n');
  writeFileSync(join(root, 'etc/group'), 'root:x:0:\nnogroup:x:65534:\n');
}

/** Packs the folder as `docker save` would, as one layer under each of these tags, working in `dir`. Returns the archive's path. */
export function packImage(root: string, configs: Record<string, object>, dir: string, name: string): string {
  const [content, archive] = [join(dir, 'content'), join(dir, `${name}.tar`)];
  mkdirSync(content);
  const layer = join(content, 'layer.tar');
  output('tar', '-cf', layer, '-C', root, '.');
  const rootfs = { type: 'layers', diff_ids: [`sha256:${hash('sha256', readFileSync(layer))}`] };
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  const manifest = Object.entries(configs).map(([tag, config], index) => {
    writeFileSync(join(content, `${index}.json`), JSON.stringify({ architecture, os: 'linux', config, rootfs }));
    return { Config: `${index}.json`, RepoTags: [tag], Layers: ['layer.tar'] };
  });
  writeFileSync(join(content, 'manifest.json'), JSON.stringify(manifest));
  output('tar', '-cf', archive, '-C', content, '.');
  return archive;
}

/** Packs the host's static busybox, working in `dir`. Returns the archive's path. */
export function packBusybox(dir: string): string {
  writeBusyboxRoot(join(dir, 'root'));
  return packImage(join(dir, 'root'), CONFIGS, dir, 'busybox');
}

export function librariesOf(programs: string[]): string[] {
  const { stdout } = spawnSync('ldd', programs, { env: { PATH: SYSTEM_PATH }, encoding: 'utf8', maxBuffer: Infinity });
  return [...new Set(stdout.match(/\/\S+(?= \(0x)/g))];
}

/** Copies the libraries that these programs load into the root, under the paths that they have on the host. */
export function copyLibraries(programs: string[], root: string): void {
  for (const path of librariesOf(programs)) cpSync(realpathSync(path), join(root, resolve(path)));
}
