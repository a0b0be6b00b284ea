import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { whenAborted } from '../kube/pause.ts';
import { DEMO_NAMESPACE, DEMO_REMOTES, playDemo } from '../lab/demo.ts';
import type { Lab } from '../lab/lab.ts';
import { kubectlCommand, withLab } from './lab.ts';
import { examples, table } from './output.ts';

function printWaysToExplore(lab: Lab): void {
  const home = kubectlCommand(lab, lab.home.kubeconfig);
  const commands = [
    `${home} get nodes,remoteclusters`,
    `${home} -n ${DEMO_NAMESPACE} get pods -o wide`,
    `${home} -n ${DEMO_NAMESPACE} describe pod too-big`,
    ...(lab.realNodes.size > 0 ? [`${home} -n ${DEMO_NAMESPACE} exec real -- ps`] : []),
    ...lab.remotes.map(({ kubeconfig }) => `${kubectlCommand(lab, kubeconfig)} get pods -A -o wide`),
  ];
  console.log(`\nThe lab stays up until Ctrl-C. In another terminal, try:\n  ${commands.join('\n  ')}`);
}

export function addDemoCommand(program: Command): void {
  program
    .command('demo')
    .description('watch pods spill from a small home to two remotes, all on this machine')
    .option('--keep', 'stay up afterwards, and print kubectl commands to explore with')
    .option('--containers', 'end with real containers, and a call through a tunnel (Linux, root)')
    .addHelpText('after', examples(`${program.name()} demo`, `${program.name()} demo --keep`))
    .action(async ({ keep, containers }: { keep?: boolean; containers?: boolean }) => {
      const dir = mkdtempSync(join(tmpdir(), 'spillway-demo-'));
      // As a shell reports an interrupted command, until the demo has played to its end.
      process.exitCode = 130;
      const realNodes = containers ? { clusters: ['home', ...DEMO_REMOTES.slice(0, 1)], kubeProxy: true } : undefined;
      try {
        await withLab({ dir, remotes: DEMO_REMOTES, realNodes }, async (lab, signal) => {
          const placements = await playDemo(lab, console.log);
          const rows = placements.map(({ pod, cpu, phase, cluster = '-', node = '-' }) => [
            pod,
            cpu,
            phase,
            cluster,
            node,
          ]);
          console.log(`\n${table(['POD', 'CPU', 'STATUS', 'CLUSTER', 'NODE'], rows)}`);
          process.exitCode = 0;
          if (!keep) return;
          printWaysToExplore(lab);
          await whenAborted(signal);
        });
      } finally {
        rmSync(dir, { recursive: true, force: true });
      }
    });
}
