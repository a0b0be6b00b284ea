import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { findBinaries } from '../../src/lab/binaries.ts';
import { expectDemoStory } from '../support/demo.ts';
import { ROOT, run, stopLab, type RunOptions } from '../support/lab-process.ts';
import { stepsUnder } from '../support/task-pages.ts';

async function succeed(command: string, args: string[], options: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await run(command, args, options);
  expect(code, `${command} ${args.join(' ')}\n${stdout}${stderr}`).to.equal(0);
  return stdout;
}

describe('the installed package', function () {
  this.timeout(300_000);
  let temp: string;
  let source: string;
  let kubectl: string;

  // `npm run` exports its own settings, such as the checkout's prefix and --silent, which a user's shell would not have.
  const unset = Object.keys(process.env).filter((name) =>
    /^npm_(config_(\w*prefix|loglevel)|package_|lifecycle_)/.test(name),
  );
  const env = { ...Object.fromEntries(unset.map((name) => [name, undefined])), npm_config_prefer_offline: 'true' };
  const npm = (cwd: string, ...args: string[]) => succeed('npm', [...args, '--no-audit', '--no-fund'], { cwd, env });

  function folder(name: string): string {
    mkdirSync(join(temp, name));
    return join(temp, name);
  }

  before(async () => {
    await stopLab();
    temp = mkdtempSync(join(tmpdir(), 'spillway-package-'));
    source = folder('source');
    // A copy, so that uncommitted work is tested and the checkout's own dist is not rebuilt under other tests.
    for (const name of readdirSync(ROOT).filter((entry) => !['.git', 'node_modules', 'dist'].includes(entry))) {
      cpSync(join(ROOT, name), join(source, name), { recursive: true });
    }
    const git = (...args: string[]) => succeed('git', args, { cwd: source });
    await git('init');
    await git('add', '.');
    await git('-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--no-gpg-sign', '-m', 'Copy');

    const cacheDir = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'spillway');
    const binaries = { ownDir: process.env.SPILLWAY_LAB_BIN, cacheDir };
    kubectl = join(await findBinaries(binaries, console.error, new AbortController().signal), 'kubectl');
  });

  after(() => rmSync(temp, { recursive: true, force: true }));

  async function expectDemoRuns(binDir: string) {
    const cwd = mkdtempSync(join(temp, 'elsewhere-'));
    const startedMs = Date.now();
    expectDemoStory(await succeed(join(binDir, 'spillway'), ['demo'], { cwd, env: { TMPDIR: cwd } }));
    expect(Date.now() - startedMs).to.be.below(60_000);
    expect(readdirSync(cwd)).to.deep.equal([]);
  }

  async function expectKubectlPlugin(binDir: string) {
    const PATH = binDir + delimiter + process.env.PATH;
    const help = await succeed(kubectl, ['spillway', '--help'], { cwd: temp, env: { PATH } });
    expect(help).to.include('Usage: kubectl spillway');
    // This is the question that kubectl's own completion asks in any shell.
    const offered = await succeed(kubectl, ['__complete', 'spillway', 'remote', 'rem'], { cwd: temp, env: { PATH } });
    expect(offered).to.match(/^remove\t/);
  }

  describe('with a lab', () => {
    let prefix: string;
    let project: string;

    async function installFromTarball() {
      const tarball = (await npm(source, 'pack', '--silent', '--pack-destination', temp)).trim();
      prefix = folder('from-tarball');
      await npm(temp, 'install', '--global', '--prefix', prefix, join(temp, tarball));
    }

    async function installIntoProject() {
      project = folder('project');
      writeFileSync(join(project, 'package.json'), '{}');
      await npm(project, 'install', `git+${pathToFileURL(source).href}`);
    }

    before('it is installed in both ways', () => Promise.all([installFromTarball(), installIntoProject()]));

    it('runs the demo and the kubectl plugin, installed globally from npm pack', async () => {
      expect(existsSync(join(prefix, 'lib/node_modules/kube-spillway/src'))).to.equal(false);
      expect(existsSync(join(prefix, 'lib/node_modules/kube-spillway/CHANGELOG.md'))).to.equal(true);
      expect(readdirSync(join(prefix, 'lib/node_modules/kube-spillway/grafana'))).to.deep.equal(
        readdirSync(join(ROOT, 'grafana')),
      );
      await expectKubectlPlugin(join(prefix, 'bin'));
      await expectDemoRuns(join(prefix, 'bin'));
    });

    it('runs the demo, installed into a project from a git URL', async () => {
      await expectDemoRuns(join(project, 'node_modules/.bin'));
    });
  });

  it('runs the kubectl plugin, installed globally from a git URL as the install page says', async () => {
    const prefix = folder('from-git');
    const script = stepsUnder('docs/install.md', 'Get the command');
    await succeed('bash', ['-ec', script], { cwd: source, env: { ...env, npm_config_prefix: prefix } });
    await expectKubectlPlugin(join(prefix, 'bin'));
  });

  it('names the flag that a global install from a git URL needs', async () => {
    const args = ['install', '--global', '--prefix', folder('no-flag'), `git+${pathToFileURL(source).href}`];
    const { code, stderr } = await run('npm', args, { cwd: temp, env });
    expect(code).not.to.equal(0);
    expect(stderr).to.include('npm install --global --install-links');
  });
});
