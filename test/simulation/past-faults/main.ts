// npm run simulate:past-faults [-- PART-OF-A-NAME...]
// Puts each past fault back into a bundle of the source, and plays generated seeds until an invariant catches it.
import { availableParallelism } from 'node:os';
import { bundleWorker, startWorker } from '../workers.ts';
import { PAST_FAULTS } from './faults.ts';
import { puttingBack } from './put-back.ts';

const MOST_SEEDS = 100;
/** Every fourth seed has no batch Jobs, and so is quick to play. */
const SEED_STEP = 4;

async function hunt(fault) {
  const worker = startWorker(await bundleWorker([puttingBack([fault])]));
  try {
    for (let tries = 0, { seed } = fault; tries < MOST_SEEDS; tries++, seed += SEED_STEP) {
      const [name, message] =
        (await worker.play(seed)).violations.find(([each]) => fault.caughtBy.includes(each)) ?? [];
      if (name) return `caught: ${fault.name}\n  seed ${seed}, ${name}: ${message.slice(0, 200)}`;
    }
  } finally {
    worker.stop();
  }
  process.exitCode = 1;
  return `NOT CAUGHT in ${MOST_SEEDS} seeds: ${fault.name}`;
}

const wanted = process.argv.slice(2);
const left = PAST_FAULTS.filter(({ name }) => wanted.length === 0 || wanted.some((part) => name.includes(part)));
async function work() {
  for (let fault = left.shift(); fault; fault = left.shift()) console.log(await hunt(fault));
}
await Promise.all(Array.from({ length: availableParallelism() }, work));
