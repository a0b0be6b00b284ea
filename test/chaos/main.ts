import { Command, InvalidArgumentError } from 'commander';
import { runGangTrial } from './gangs.ts';
import { runServiceTrial } from './services.ts';
import { Stage } from './stage.ts';
import { LEAST_PODS, runTrial } from './trial.ts';

const PROBLEMS_SHOWN = 8;

function parseSeeds(text: string): number[] {
  const [, first, last = first] = /^(\d{1,6})(?:-(\d{1,6}))?$/.exec(text) ?? [];
  if (!(Number(last) >= Number(first))) throw new InvalidArgumentError('Give a number, or a range such as 1-20.');
  return Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => Number(first) + index);
}

function parsePods(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= LEAST_PODS) return Number(text);
  throw new InvalidArgumentError(`Give a number of ${LEAST_PODS} or more.`);
}

const options = new Command('npm run chaos --')
  .description(
    'Drive Jobs, gangs, returns and volumes through crashes and outages, and check that nothing runs twice or is lost.',
  )
  .option('--seed <n>', 'one seed (default: 1)', parseSeeds)
  .option('--seeds <first-last>', 'a range of seeds, on one lab', parseSeeds)
  .option('--pods <n>', 'pods for each seed', parsePods, 500)
  .option('--mutate', 'run a temporary build without the at-most-once step, which must fail')
  .parse()
  .opts();

let stage: Stage | undefined;
try {
  for (const seed of options.seeds ?? options.seed ?? [1]) {
    if (!stage) await (stage = new Stage(options)).start();
    const trials = [await runTrial(stage, seed, options.pods)];
    for (const next of [runGangTrial, runServiceTrial])
      if (trials.at(-1)!.isClean) trials.push(await next(stage, seed));
    const problems = trials.flatMap((trial) => trial.problems);
    const summary = trials.map((trial) => trial.summary).join('; ');
    console.log(`seed ${seed}: ${problems.length > 0 ? `FAILED (${problems.length} problems)` : 'ok'}: ${summary}`);
    for (const problem of problems.slice(0, PROBLEMS_SHOWN)) console.log(`  ${problem.slice(0, 600)}`);
    if (problems.length > 0) {
      process.exitCode = 1;
      process.env.KEEP_LAB_LOGS = '1';
    }
    if (trials.every(({ isClean }) => isClean)) continue;
    // What one seed left behind must not fail the next.
    await stage.stop();
    stage = undefined;
  }
} finally {
  await stage?.stop();
}
