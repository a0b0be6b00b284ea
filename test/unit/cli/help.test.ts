import { expect } from 'chai';
import { createProgram } from '../../../src/cli/program.ts';

function checkHelp(command, words) {
  it(`gives examples of ${words}`, () => {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).to.include(`\nExamples:\n  ${words}`);
  });
  for (const child of command.commands) checkHelp(child, `${words} ${child.name()}`);
}

describe('--help', () => checkHelp(createProgram('spillway'), 'spillway'));
