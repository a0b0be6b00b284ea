import { availableParallelism } from 'node:os';
import { Command } from 'commander';
import { parseDurationMs } from '../../src/api/duration.ts';
import { bundleWorker, startWorker } from './workers.ts';

const PROGRESS_EVERY_MS = 30_000;

function wholeNumber(text) {
  if (!/^\d+$/.test(text)) program.error(`${text} is not a whole number`);
  return Number(text);
}

function duration(text) {
  try {
    return parseDurationMs(text);
  } catch (error) {
    return program.error(error.message);
  }
}

const program = new Command('simulate')
  .description('Runs Spillway against simulated clusters, through seeded workloads and faults.')
  .option('--pods <count>', 'stop after this many pods', wholeNumber, 1_000_000)
  .option('--for <duration>', 'or after this much real time, such as 2m', duration)
  .option('--first-seed <seed>', 'the seed to begin with', wholeNumber, 1)
  .option('--jobs <count>', 'how many processes to use', wholeNumber, availableParallelism())
  .option('--keep-going', 'go on after a violation, and count the seeds that show each kind')
  .option('--seed <seed>', 'replay one seed, and trace the objects behind each kind of violation', wholeNumber)
  .option('--about <name...>', 'with --seed: also trace the objects whose names begin like this');

function printCounts(counts) {
  for (const name of Object.keys(counts).sort()) console.log(`${String(counts[name]).padStart(10)}  ${name}`);
}

async function replay({ seed, about }) {
  const { runSeed } = await import('./generated/scenario.ts');
  const { world, options, digest } = await runSeed(seed, { isTraced: true });
  console.log(JSON.stringify(options, (_, value) => (typeof value === 'function' ? 'some pods' : value)));
  const firsts = world.violations.filter(
    ({ name }, index, all) => all.findIndex((each) => each.name === name) === index,
  );
  for (const violation of firsts) console.log(`\n${world.describe(violation)}`);
  if (about) console.log(`\n${world.trace.about(about, Infinity, 200)}`);
  console.log(
    `\nseed ${seed}: ${world.counts.pods} pods, ${world.violations.length} violations, digest ${digest.slice(0, 16)}`,
  );
  return firsts.length === 0;
}

class Totals {
  seeds = 0;
  cpuSeconds = 0;
  virtualMs = 0;
  counts = { pods: 0 };
  /** The seeds that show each kind of violation, each with its first message. */
  violations = new Map();

  add({ seed, counts, violations, cpuSeconds, virtualMs }) {
    this.seeds++;
    this.cpuSeconds += cpuSeconds;
    this.virtualMs += virtualMs;
    for (const name in counts) this.counts[name] = (this.counts[name] ?? 0) + counts[name];
    for (const [name, message] of violations)
      this.violations.set(name, [...(this.violations.get(name) ?? []), { seed, message }]);
  }

  get headline() {
    const {
      seeds,
      cpuSeconds,
      virtualMs,
      counts: { pods },
    } = this;
    const hours = (virtualMs / 3_600_000).toFixed(1);
    return `${pods} pods, ${seeds} seeds, ${hours} virtual hours, ${cpuSeconds.toFixed(1)} CPU seconds, ${Math.round(pods / cpuSeconds)} pods per CPU second`;
  }

  print() {
    printCounts(this.counts);
    console.log(`\n${this.headline}`);
    for (const [name, found] of this.violations) {
      const seeds = found
        .slice(0, 10)
        .map(({ seed }) => seed)
        .join(', ');
      console.log(`\n${name}, in ${found.length} of the seeds (${seeds})\n  ${found[0].message.slice(0, 400)}`);
    }
    console.log(
      this.violations.size > 0 ? '\nTo replay one: npm run simulate -- --seed SEED' : 'No invariant was broken.',
    );
  }
}

async function explore({ pods, for: durationMs = Infinity, firstSeed, jobs, keepGoing }) {
  const totals = new Totals();
  const bundle = await bundleWorker();
  const endMs = Date.now() + durationMs;
  let nextSeed = firstSeed;
  const isOver = () => totals.counts.pods >= pods || Date.now() >= endMs || (!keepGoing && totals.violations.size > 0);
  async function work() {
    const worker = startWorker(bundle);
    while (!isOver()) {
      const summary = await worker.play(nextSeed++);
      for (const [name] of summary.violations) console.error(`seed ${summary.seed} breaks ${name}`);
      totals.add(summary);
    }
    worker.stop();
  }
  const progress = setInterval(() => console.error(totals.headline), PROGRESS_EVERY_MS);
  await Promise.all(Array.from({ length: Math.max(1, jobs) }, work));
  clearInterval(progress);
  totals.print();
  return totals.violations.size === 0;
}

const options = program.parse().opts();
process.exitCode = (await (options.seed === undefined ? explore(options) : replay(options))) ? 0 : 1;
