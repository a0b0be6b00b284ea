import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT, run, succeeds } from '../support/lab-process.ts';

/** Users run this commit, so every later build must be able to take over from it. */
const RELEASED_COMMIT = '00c4141f4ca1b0a2580c73cc888823440f602b6f';

/** Builds the release from git history into an empty folder, with the dependencies of its own lock file. */
export async function buildRelease(dir: string): Promise<void> {
  const archive = join(dir, 'release.tar');
  const { code, stderr } = await run('git', ['archive', '--output', archive, RELEASED_COMMIT], { cwd: ROOT });
  const remedy = 'Run the test in a full clone; "git fetch --unshallow" completes a shallow one.';
  expect(code, `The released commit ${RELEASED_COMMIT} cannot be read. ${remedy}\n${stderr}`).to.equal(0);
  await succeeds(run('tar', ['-xf', archive], { cwd: dir }));
  rmSync(archive);
  const env = { npm_config_prefer_offline: 'true', npm_config_audit: 'false' };
  await succeeds(run(process.execPath, ['scripts/build.js'], { cwd: dir, env }));
}
