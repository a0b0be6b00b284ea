import { excerpt } from '../../../api/text.ts';
/** The expression is invalid, or has no value for this device. It is not an Error, whose stack costs microseconds. */
export class Failure {
  readonly problem: string;

  constructor(problem: string) {
    this.problem = problem;
  }
}

/** Unlike a Failure, this ends the evaluation even where CEL overlooks an error, as in `error || true`. */
export class OutOfSteps {}

export function fail(problem: string): never {
  throw new Failure(problem);
}

/** A tenant's text, made short and kept to one line for a message. */
export const quoted = (text: string): string => JSON.stringify(excerpt(text));

const FAILURE_STEPS = 200;

/** Counts an evaluation's work. A step is about as much as one operator on small values, and is paid in advance. */
export class Meter {
  stepsLeft = 0;
  readonly #parsed = new Map<unknown, Map<string, unknown>>();

  spend(steps: number): void {
    this.stepsLeft -= Math.ceil(steps);
    if (this.stepsLeft >= 0) return;
    this.stepsLeft = 0;
    throw new OutOfSteps();
  }

  /** Parses each text once, so that a pod pays for a pattern or a quantity once and not for every device. */
  parsed<T>(text: string, parse: (text: string, meter: Meter) => T): T {
    let results = this.#parsed.get(parse);
    if (!results) this.#parsed.set(parse, (results = new Map()));
    if (!results.has(text)) results.set(text, parse(text, this));
    return results.get(text) as T;
  }

  /** Returns a failure as a value, for the parts of CEL that may overlook it. */
  attempt<Input, Output>(run: (input: Input) => Output, input: Input): Output | Failure {
    try {
      return run(input);
    } catch (thrown) {
      if (!(thrown instanceof Failure)) throw thrown;
      this.spend(FAILURE_STEPS);
      return thrown;
    }
  }
}
