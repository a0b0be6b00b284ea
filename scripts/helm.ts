import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DEFAULT_NAMESPACE } from '../src/api/names.ts';
import { cacheDir } from '../src/cli/lab.ts';
import { installOnce, KUBERNETES } from '../src/lab/binaries.ts';

const VERSION = '4.2.0';
const HELM = {
  title: `Helm ${VERSION}`,
  folder: `helm-${VERSION}`,
  packages: [`kubernetes-helm=${VERSION}`],
  programs: ['helm'],
};

export const CHART = fileURLToPath(new URL('../manifests/chart', import.meta.url));

export async function findHelm(): Promise<string> {
  return join(await installOnce(HELM, cacheDir(), console.error, new AbortController().signal), 'helm');
}

/** Later flags win over the defaults. */
export async function renderChart(...flags: string[]): Promise<string> {
  const args = [
    'template',
    'spillway',
    CHART,
    '--namespace',
    DEFAULT_NAMESPACE,
    '--kube-version',
    KUBERNETES,
    ...flags,
  ];
  return execFileSync(await findHelm(), args, { encoding: 'utf8', stdio: 'pipe' });
}
