import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { expectDemoStory } from '../support/demo.ts';
import { hasExited, MAIN, ROOT, run, start, stopLab, succeeds, type Started } from '../support/lab-process.ts';
import { eventually } from '../support/waiting.ts';

// The plain demo, which exits by itself, is run by the packaging tests.
describe('spillway demo', function () {
  this.timeout(180_000);
  let temp: string;
  let demo: Started;

  beforeEach(async () => {
    await stopLab();
    temp = mkdtempSync(join(tmpdir(), 'spillway demo test '));
  });

  afterEach(async () => {
    demo.child.kill();
    await demo.done;
    rmSync(temp, { recursive: true });
  });

  async function startUntil(text: string, ...args: string[]) {
    demo = start(process.execPath, [MAIN, 'demo', ...args], { env: { TMPDIR: temp } });
    const printed = () => demo.output.stdout + demo.output.stderr;
    await eventually(() => hasExited(demo) || expect(printed()).to.include(text), { timeoutMs: 170_000 });
    expect(hasExited(demo), printed()).to.equal(false);
  }

  /** Takes the steps under "Try it". `printed` is one of the demo's commands, which names kubectl and home's kubeconfig. */
  async function followReadme(printed, env) {
    const section = readFileSync(join(ROOT, 'README.md'), 'utf8').split('## Try it')[1].split('\n## ')[0];
    const [setUp, job, steps] = [...section.matchAll(/^```\w+\n(.*?)^```/gms)].map((match) => match[1]);
    const [, kubectl, kubeconfig] = /^\s*(.*?) --kubeconfig[ =]('[^']*'|\S+)/.exec(printed);
    const prelude = `export KUBECONFIG=${kubeconfig}; kubectl() { ${kubectl} "$@"; }; spillway() { "$NODE" "$MAIN" "$@"; }`;
    const shell = async (script, input?) => {
      const variables = { ...env, NODE: process.execPath, MAIN };
      return (await succeeds(run('sh', ['-ec', `${prelude}\n${script}`], { env: variables, input }))).stdout;
    };
    await shell(setUp.replace(/^(export|alias) .*$/gm, ''));
    const [apply, pods, ...others] = steps.trim().split('\n');
    await shell(apply.replace('train.yaml', '-'), job);
    await eventually(async () =>
      expect((await shell(pods)).match(/Running +east +east-\d+ +0\.03 /g) ?? []).to.have.length(3),
    );
    expect(await shell(others.join('\n')))
      .to.include('less than 5 cpu free')
      .and.include('LARGEST POD');
  }

  it("with --keep, stays up and prints commands that work, as do the README's", async () => {
    await startUntil('In another terminal', '--keep');
    expectDemoStory(demo.output.stdout);

    const commands = demo.output.stdout.split('\n').filter((line) => line.includes('--kubeconfig'));
    const env = { KUBECACHEDIR: join(temp, readdirSync(temp)[0]!, 'cache') };
    const { code, stdout, stderr } = await run('sh', ['-ec', commands.join('\n')], { env });
    expect(code, stderr).to.equal(0);
    expect(stdout).to.include('spillway-east').and.include('west-gpu');

    await followReadme(commands[0], env);

    demo.child.kill('SIGINT');
    expect((await demo.done).code).to.equal(0);
    expect(readdirSync(temp)).to.deep.equal([]);
  });

  it('cleans up when it is interrupted while starting', async () => {
    await startUntil('Starting');
    demo.child.kill('SIGINT');
    const { code, stderr } = await demo.done;
    expect(code).to.equal(130);
    expect(stderr).not.to.include('error');
    expect(readdirSync(temp)).to.deep.equal([]);
  });
});
