/** A computation that may be long. Each `yield` is a point at which its caller may let other work run. */
export type Sliced<Result> = Generator<void, Result>;

/** The scheduler takes a break at the first such point after it has held the event loop for this long. */
export const SLICE_MS = 15;

/** Runs the computation to its end without a break. */
export function finish<Result>(steps: Sliced<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** A loop over pods or nodes yields after this many, so that a small workload is always decided in one go. */
const STEPS_BETWEEN_YIELDS = 16;

export const isTimeToYield = (steps: number): boolean => steps % STEPS_BETWEEN_YIELDS === STEPS_BETWEEN_YIELDS - 1;
