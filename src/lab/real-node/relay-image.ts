import { cpSync, existsSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { copyLibraries, packImage } from './image.ts';

export const RELAY_IMAGE = 'lab.test/spillway-relay:1';

const PACKAGE_ROOT = fileURLToPath(new URL('../../../', import.meta.url));
/** All that `spillway relay` imports. */
const RELAY_PACKAGES = ['commander', 'dns-packet', 'koffi'];

/** The folder of each of these packages and of all that they depend on, as far as they are installed. */
function installed(names: string[], from: string, found = new Map<string, string>()): Map<string, string> {
  for (const name of names.filter((each) => !found.has(each))) {
    const places = createRequire(join(from, 'package.json')).resolve.paths(name) ?? [];
    const folder = places.map((place) => join(place, name)).find((each) => existsSync(each));
    if (!folder) continue;
    found.set(name, realpathSync(folder));
    const { dependencies, optionalDependencies } = JSON.parse(
      readFileSync(join(folder, 'package.json'), 'utf8'),
    ) as Record<string, object>;
    installed(Object.keys({ ...dependencies, ...optionalDependencies }), realpathSync(folder), found);
  }
  return found;
}

/** Packs this very Node and this build of Spillway, with only what a relay loads. Returns the archive's path. */
export function packRelay(dir: string): string {
  const root = join(dir, 'root');
  const packages = installed(RELAY_PACKAGES, PACKAGE_ROOT);
  // Node finds its own libraries relative to where it is.
  cpSync(process.execPath, join(root, process.execPath));
  copyLibraries([process.execPath], root);
  for (const part of ['dist', 'package.json'])
    cpSync(join(PACKAGE_ROOT, part), join(root, 'app', part), { recursive: true });
  for (const [name, folder] of packages) cpSync(folder, join(root, 'app/node_modules', name), { recursive: true });
  const config = { Entrypoint: [process.execPath, '/app/dist/main.js'], User: '65532:65532' };
  const archive = packImage(root, { [RELAY_IMAGE]: config }, dir, 'relay');
  for (const scratch of [root, join(dir, 'content')]) rmSync(scratch, { recursive: true });
  return archive;
}
