import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { whenAborted } from '../../kube/pause.ts';
import type { Site } from '../site.ts';

/** Runs the script on the host once the lab has ended. The shell waits for its input to close, as it does even if the lab is killed. */
export function sweepAfterwards({ supervisor }: Site, script: string, env: NodeJS.ProcessEnv): void {
  const sweeper = spawn('/bin/sh', ['-c', `read -r _\n${script}`], {
    env,
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  supervisor.track(whenAborted(supervisor.signal).then(() => sweeper.stdin.destroy()));
  supervisor.track(once(sweeper, 'exit'));
}
