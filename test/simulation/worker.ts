// A process that plays the seeds that main.ts sends it.
import { runSeed } from './generated/scenario.ts';
import { START_MS } from './virtual-clock.ts';

/** What main.ts needs to know of one seed. Of each kind of violation, it has only the first. */
async function summaryOf(seed) {
  const before = process.cpuUsage();
  const { world } = await runSeed(seed);
  const { user, system } = process.cpuUsage(before);
  const firsts = new Map(world.violations.toReversed().map(({ name, message }) => [name, message]));
  return {
    seed,
    counts: world.counts,
    violations: [...firsts],
    cpuSeconds: (user + system) / 1e6,
    virtualMs: world.clock.nowMs - START_MS,
  };
}

process.on('message', (seed) => void summaryOf(seed).then((summary) => process.send(summary)));
