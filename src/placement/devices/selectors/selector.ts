// The CEL selectors of device classes and requests, as Kubernetes 1.34 evaluates them.
import { type ASTNode, serialize } from '@marcbachmann/cel-js';
import { LRUCache } from 'lru-cache';
import type { DeviceProperties } from '../../../api/devices.ts';
import { deviceValueOf, finderOf, keyOfAttribute, type Read } from './device-value.ts';
import { KnownResults } from './known-results.ts';
import type { Program } from './macros.ts';
import { Failure, Meter, OutOfSteps } from './meter.ts';
import { phraseOf } from './phrases.ts';
import { programOf } from './program.ts';
import { operandsOf, parse } from './syntax.ts';
import { typeOf } from './values.ts';

const STEPS_PER_EVALUATION = 100_000;
const STEPS_PER_POD = 300_000;
const STEPS_PER_DEVICE = 250;
const STEPS_TO_LOOK_UP = 2;
const STEPS_TO_START = 30;

/** What is left of the work that one pod's selectors may cause. */
export interface Allowance {
  steps: number;
}

type Result = boolean | { problem: string; isTooCostly?: boolean };

export interface Selector {
  matches(device: DeviceProperties, allowance: Allowance): Result;
}

/** What an allowance has paid for. Pods share none of it, so no pod's verdict depends on which pods came before. */
interface Account {
  meter: Meter;
  devices: WeakSet<DeviceProperties>;
  results: WeakMap<Program, KnownResults<Result>>;
}

const COSTLY_EVALUATION = { problem: 'it takes too much work to evaluate for one device', isTooCostly: true };
const COSTLY_POD = { problem: "the pod's selectors take too much work to evaluate for all devices", isTooCostly: true };

const accounts = new WeakMap<Allowance, Account>();
const compiled = new LRUCache<string, Selector | { problem: string }>({
  max: 1024,
  maxSize: 256 * 1024,
  sizeCalculation: (_, expression) => expression.length + 1,
});

export const newAllowance = (): Allowance => ({ steps: STEPS_PER_POD });

const problemOf = (thrown: unknown): { problem: string } => ({
  problem: thrown instanceof Failure ? thrown.problem : 'Spillway cannot evaluate it',
});

function accountOf(allowance: Allowance): Account {
  let account = accounts.get(allowance);
  if (!account)
    accounts.set(allowance, (account = { meter: new Meter(), devices: new WeakSet(), results: new WeakMap() }));
  return account;
}

function evaluate(program: Program, device: DeviceProperties, { meter, results }: Account): Result {
  meter.spend(STEPS_TO_LOOK_UP);
  let known = results.get(program);
  if (!known) results.set(program, (known = new KnownResults()));
  const earlier = known.get(device, meter);
  if (earlier !== undefined) return earlier;

  meter.spend(STEPS_TO_START);
  const reads: Read[] = [];
  const value = meter.attempt(program, { meter, variables: [deviceValueOf(device, meter, reads)] });
  let result: Result;
  if (value instanceof Failure) result = problemOf(value);
  else
    result = typeof value === 'boolean' ? value : { problem: `its result is of type ${typeOf(value)}, and not bool` };
  known.add(device, reads, result);
  return result;
}

function matches(program: Program, device: DeviceProperties, allowance: Allowance): Result {
  // An allowance that has run out stays so, and the devices that are left cost nothing.
  if (allowance.steps <= 0) return COSTLY_POD;
  const account = accountOf(allowance);
  // A device adds its steps once, or a pod could multiply them by having many selectors.
  if (!account.devices.has(device)) {
    account.devices.add(device);
    allowance.steps += STEPS_PER_DEVICE;
  }
  const granted = (account.meter.stepsLeft = Math.min(allowance.steps, STEPS_PER_EVALUATION));
  try {
    return evaluate(program, device, account);
  } catch (thrown) {
    // Whatever else is thrown costs the whole grant too, since nothing has counted its work.
    account.meter.stepsLeft = 0;
    if (!(thrown instanceof OutOfSteps)) return problemOf(thrown);
    return granted === STEPS_PER_EVALUATION ? COSTLY_EVALUATION : COSTLY_POD;
  } finally {
    allowance.steps -= granted - account.meter.stepsLeft;
  }
}

function selectorOf(node: ASTNode): Selector {
  const program = programOf(node);
  return { matches: (device, allowance) => matches(program, device, allowance) };
}

/** Cached by expression, in a bounded cache. */
export function compileSelector(expression: string): Selector | { problem: string } {
  let selector = compiled.get(expression);
  if (selector) return selector;
  try {
    selector = selectorOf(parse(expression));
  } catch (thrown) {
    selector = problemOf(thrown);
  }
  compiled.set(expression, selector);
  return selector;
}

/**
 * The attribute's value as a string that is equal exactly when matchAttribute would find two values equal, type
 * included. `name` is fully qualified.
 */
export function attributeKeyOf(device: DeviceProperties, name: string): string | undefined {
  const slash = name.indexOf('/');
  return keyOfAttribute(finderOf(name.slice(0, slash), name.slice(slash + 1))(device.attributes, device.driver));
}

function textOf(node: ASTNode): string {
  const source = node.input.slice(node.start, node.end);
  try {
    parse(source);
    return source;
  } catch {
    // A node's range leaves out a bracket at either end, as in `(a + b) > c`.
    return serialize(node);
  }
}

/**
 * Each operand of the expression's `&&` as a selector of its own, for messages. The phrase completes "none has …".
 * Any other expression is one condition, and one that does not compile has none.
 */
export function conditionsOf(expression: string): { selector: Selector; text: string; phrase?: string }[] {
  try {
    return operandsOf(parse(expression), '&&').map((node) => ({
      selector: selectorOf(node),
      text: textOf(node),
      phrase: phraseOf(node),
    }));
  } catch {
    return [];
  }
}
