import { type ASTNode, Environment, ParseError } from '@marcbachmann/cel-js';
import { excerpt } from '../../../api/text.ts';
import { fail } from './meter.ts';

/** The API server's own limit. */
const MOST_CHARACTERS = 10 * 1024;
export const TOO_COMPLEX = 'it is too long or too deeply nested';

const parser = new Environment({ enableOptionalTypes: true, limits: { maxAstNodes: 4000, maxDepth: 100 } });

export function parse(expression: string): ASTNode {
  if (expression.length > MOST_CHARACTERS) fail(TOO_COMPLEX);
  try {
    return parser.parse(expression).ast;
  } catch (error) {
    // The parser's depth limit leaves out unary operators, so thousands of them overflow the stack.
    if (!(error instanceof ParseError) || error.code === 'limit_exceeded') return fail(TOO_COMPLEX);
    const summary = excerpt(error.summary.replace(/\s/g, ' '));
    return fail(`its syntax is wrong at character ${(error.range?.start ?? 0) + 1} (${summary})`);
  }
}

/** The operands of a chain such as `a && b && c`, however it is bracketed. */
export function operandsOf(root: ASTNode, operator: '&&' | '||'): ASTNode[] {
  const operands: ASTNode[] = [];
  const pending = [root];
  for (let node = pending.pop(); node; node = pending.pop()) {
    if (node.op === operator) pending.push(node.args[1], node.args[0]);
    else operands.push(node);
  }
  return operands;
}
