import { PATIENCE, type Stage } from './stage.ts';

/** Calls `count` at each write of the kind that matters, until the signal aborts. */
export type Writes = (count: () => void, signal: AbortSignal) => void;

/** Runs `work`, and kills the leader at that one of the writes which follow. Resolves once both replicas serve again. */
export async function killLeaderAt(stage: Stage, write: number, writes: Writes, work: () => Promise<unknown>) {
  const leader = await stage.leader();
  const waiting = new AbortController();
  let seen = 0;
  const killed = new Promise<void>((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`only ${seen} of ${write} writes came`)), PATIENCE.timeoutMs);
    waiting.signal.addEventListener('abort', () => clearTimeout(timer));
    writes(() => ++seen === write && resolve(stage.kill(leader)), waiting.signal);
  });
  await Promise.all([killed, work()]).finally(() => waiting.abort());
  await stage.whenReplicasServe();
}
