// The library parses an expression, and this file evaluates its syntax tree. The library's own evaluator cannot count
// its steps, matches with RegExp, and refuses has() after an index, as in has(device.attributes['a'].b).
import type { ASTNode } from '@marcbachmann/cel-js';
import { excerpt } from '../../../api/text.ts';
import { callerOf } from './functions.ts';
import { asCondition, decide, MACROS, type Program } from './macros.ts';
import { fail, Failure, quoted } from './meter.ts';
import { lookUp } from './operators.ts';
import { operandsOf, TOO_COMPLEX } from './syntax.ts';
import { expecting, stepsToScan, type Value } from './values.ts';

const MOST_DEPTH = 250;
const TYPE_NAMES = ['bool', 'int', 'double', 'string', 'list', 'map', 'null_type', 'type'];

interface Scope {
  variables: string[];
  depth: number;
}

export const programOf = (root: ASTNode): Program => compile(root, { variables: ['device'], depth: 0 });

function compile(node: ASTNode, outer: Scope): Program {
  if (outer.depth > MOST_DEPTH) fail(TOO_COMPLEX);
  const scope = { variables: outer.variables, depth: outer.depth + 1 };
  switch (node.op) {
    case 'value':
      return constant(literalOf(node.args));
    case 'id':
      return variable(node.args, scope);
    case 'list':
      return list(node.args, scope);
    case 'map':
      return map(node.args, scope);
    case '.':
    case '.?':
      return callerOf(node.op === '.' ? '[]' : '[?]', 2)([compile(node.args[0], scope), constant(node.args[1])]);
    case '!_':
    case '-_':
      return call(node.op[0]!, [node.args], scope);
    case '&&':
    case '||': {
      const isOr = node.op === '||';
      const operands = operandsOf(node, node.op).map((operand) => asCondition(compile(operand, scope)));
      return (frame) => decide(isOr, operands, (operand) => operand(frame), frame.meter);
    }
    case '?:': {
      const [test, whenTrue, whenFalse] = node.args.map((arg) => compile(arg, scope));
      return (frame) => {
        frame.meter.spend(1);
        return expecting('bool', test!(frame)) ? whenTrue!(frame) : whenFalse!(frame);
      };
    }
    case 'call':
      return node.args[0] === 'has' ? has(node.args[1], scope) : call(...node.args, scope);
    case 'rcall':
      return method(...node.args, scope);
    default:
      return call(node.op, node.args, scope);
  }
}

const constant =
  (value: Value): Program =>
  () =>
    value;

const call = (name: string, args: ASTNode[], scope: Scope): Program =>
  callerOf(name, args.length)(args.map((arg) => compile(arg, scope)));

function literalOf(value: Extract<ASTNode, { op: 'value' }>['args']): Value {
  if (typeof value === 'bigint' && value > 2n ** 63n) fail('an integer overflows 64 bits');
  if (typeof value !== 'object' || value === null) return value;
  return fail(`Spillway does not support the type ${value instanceof Uint8Array ? 'bytes' : 'uint'}`);
}

function variable(name: string, { variables }: Scope): Program {
  const slot = variables.lastIndexOf(name);
  if (slot < 0 && TYPE_NAMES.includes(name)) return constant({ type: 'type', name });
  if (slot < 0) fail(`there is no variable ${quoted(name)}`);
  return (frame) => {
    const value = frame.variables[slot]!;
    if (value instanceof Failure) throw value;
    return value;
  };
}

function list(nodes: ASTNode[], scope: Scope): Program {
  if (nodes.every((node) => node.op === 'value')) return constant(nodes.map((node) => literalOf(node.args)));
  const items = nodes.map((node) => compile(node, scope));
  return (frame) => {
    frame.meter.spend(1 + items.length);
    return items.map((item) => item(frame));
  };
}

function map(nodes: [ASTNode, ASTNode][], scope: Scope): Program {
  const pairs = nodes.map(([key, value]) => [compile(key, scope), compile(value, scope)] as const);
  return (frame) => {
    const { meter } = frame;
    const paid = (key: Value) => {
      meter.spend(2 + stepsToScan(key));
      return key;
    };
    meter.spend(8 + pairs.length);
    const entries = new Map(pairs.map(([key, value]) => [paid(key(frame)), value(frame)]));
    return {
      type: 'map',
      get: (key) => entries.get(paid(key)),
      has: (key) => entries.has(paid(key)),
      keys() {
        meter.spend(2 + entries.size / 4);
        return [...entries.keys()];
      },
    };
  };
}

function has([field, ...others]: ASTNode[], scope: Scope): Program {
  if (field?.op !== '.' || others.length) return fail('has() takes one field, as in has(a.b)');
  const [container, name] = [compile(field.args[0], scope), field.args[1]];
  return (frame) => {
    frame.meter.spend(2);
    return lookUp(container(frame), name) !== undefined;
  };
}

function declaring(name: ASTNode, { variables, depth }: Scope): Scope {
  return name.op === 'id' ? { variables: [...variables, name.args], depth } : fail('a macro lacks its variable');
}

function bind([name, valueNode, bodyNode]: ASTNode[], scope: Scope): Program {
  const [value, body] = [compile(valueNode!, scope), compile(bodyNode!, declaring(name!, scope))];
  const slot = scope.variables.length;
  return (frame) => {
    frame.meter.spend(1);
    // A value that fails matters only if the body reads it.
    frame.variables[slot] = frame.meter.attempt(value, frame);
    return body(frame);
  };
}

function orElse(name: 'or' | 'orValue', receiver: Program, fallback: Program): Program {
  return (frame) => {
    frame.meter.spend(2);
    const optional = expecting('optional', receiver(frame));
    if (optional.value === undefined) return fallback(frame);
    return name === 'or' ? optional : optional.value;
  };
}

function method(name: string, target: ASTNode, args: ASTNode[], scope: Scope): Program {
  if (target.op === 'id' && !scope.variables.includes(target.args)) {
    const qualified = `${target.args}.${name}`;
    return qualified === 'cel.bind' && args.length === 3 ? bind(args, scope) : call(qualified, args, scope);
  }
  if ((name === 'or' || name === 'orValue') && args.length === 1)
    return orElse(name, compile(target, scope), compile(args[0]!, scope));
  const macro = MACROS.get(`${name}/${args.length}`);
  if (!macro && MACROS.has(`${name}/2`)) fail(`Spillway supports ${excerpt(name)}() only with one variable`);
  if (!macro) return call(`.${name}`, [target, ...args], scope);

  const [receiver, slot] = [compile(target, scope), scope.variables.length];
  const programs = args.slice(1).map((arg) => compile(arg, declaring(args[0]!, scope)));
  return (frame) => {
    frame.meter.spend(4);
    const bodies = programs.map((program) => (item: Value) => {
      frame.meter.spend(1);
      frame.variables[slot] = item;
      return program(frame);
    });
    return macro(receiver(frame), bodies, frame.meter);
  };
}
