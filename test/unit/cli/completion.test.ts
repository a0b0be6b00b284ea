import { expect } from 'chai';
import { completionsFor } from '../../../src/cli/completion.ts';
import { createProgram } from '../../../src/cli/program.ts';

const answerTo = (line, program = createProgram('spillway')) =>
  completionsFor(program, line.split(' ')).map((answer) => answer.split('\t')[0]);

describe('completion', () => {
  for (const [line, ...expected] of [
    ['unof', 'unoffload', ':4'],
    ['remote rem', 'remove', ':4'],
    ['--context remote stat', 'status', ':4'],
    ['explain remote ', ':4'],
    ['explain pod --kubec', '--kubeconfig', ':4'],
    ['explain --hel', '--help', ':4'],
    ['explain -o ', 'json', 'yaml', ':4'],
    ['explain --output=y', 'yaml', ':4'],
    ['explain -n ', ':4'],
    ['explain -f ', ':0'],
    ['--kubeconfig=ho', ':0'],
    ['completion ', 'bash', 'zsh', 'fish', ':4'],
    ['nonsense --nonsense=', ':4'],
  ])
    it(`answers "${line}"`, () => expect(answerTo(line)).to.deep.equal(expected));

  it('offers a command and its flags as soon as the program has them', () => {
    const program = createProgram('spillway');
    program.command('novel').option('--shiny', 'a new flag');
    expect(answerTo('nov', program)).to.deep.equal(['novel', ':4']);
    expect(completionsFor(program, ['novel', '--sh'])).to.deep.equal(['--shiny\ta new flag', ':4']);
  });
});
