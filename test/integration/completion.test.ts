import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { expect } from 'chai';
import { MAIN, run, succeeds } from '../support/lab-process.ts';

/**
 * Types the line into an interactive shell on a terminal of zsh's making, and presses Tab and Enter. Before Enter it puts
 * `printf` in front, so that the completed words are printed and not run.
 */
const TYPIST = `
zmodload zsh/zpty
zpty shell "$1"
zpty -w shell "$2; echo RE''ADY"
zpty -r shell seen '*READY*'
zpty -w -n shell "$3"$'\\t\\C-aprintf "<%s>" \\C-e; echo DO""NE\\r'
zpty -r shell seen '*DONE*'
print -r -- $seen
zpty -d shell
`;

const SHELLS = {
  bash: ['bash --norc', 'source <(spillway completion bash)'],
  zsh: ['zsh -f', 'bindkey -e; autoload -U compinit; compinit -u -D; source <(spillway completion zsh)'],
  fish: ['fish --no-config', 'spillway completion fish | source'],
};

describe('shell completion', () => {
  let dir, env;

  before(function () {
    const missing = Object.keys(SHELLS).filter((shell) => spawnSync(shell, ['--version']).error);
    if (missing.length > 0 && process.env.REQUIRE_CONTAINERS) throw new Error(`install ${missing.join(' and ')}`);
    if (missing.length > 0) {
      console.error(`    skipped: it needs ${missing.join(' and ')}`);
      this.skip();
    }
    dir = mkdtempSync(join(tmpdir(), 'spillway-completion-'));
    symlinkSync(MAIN, join(dir, 'spillway'));
    writeFileSync(join(dir, 'east admin.yaml'), '');
    env = { PATH: dir + delimiter + process.env.PATH, HOME: dir, TERM: 'xterm' };
  });
  after(() => dir && rmSync(dir, { recursive: true, force: true }));

  async function afterTab(shell, line) {
    const { stdout } = await succeeds(run('zsh', ['-fc', TYPIST, 'zsh', ...SHELLS[shell], line], { cwd: dir, env }));
    return [...(/<spillway>.*/.exec(stdout)?.[0] ?? stdout).matchAll(/<([^>]*)>/g)].map(([, word]) => word);
  }

  for (const shell of Object.keys(SHELLS)) {
    it(`completes commands, flags, choices and files in ${shell}, and runs nothing that was typed`, async () => {
      for (const [line, word] of [
        ['spillway --context home remote rem', 'remove'],
        ['spillway offload team --preference=Rem', '--preference=RemoteFirst'],
        ['spillway remote add east --remote-kubeconfig ea', 'east admin.yaml'],
        ["spillway explain '$(touch ran)' --names", '--namespace'],
      ])
        expect((await afterTab(shell, line)).at(-1), line).to.equal(word);
      expect(existsSync(join(dir, 'ran'))).to.equal(false);
    });
  }
});
