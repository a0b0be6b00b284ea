#!/usr/bin/env node
const [, invokedAs = '', first] = process.argv;
// To complete `kubectl spillway`, kubectl runs a program of this name.
const isKubectlCompleter = invokedAs.endsWith('kubectl_complete-spillway');

if (isKubectlCompleter || first === '__complete') {
  const { completionsFor } = await import('./cli/completion.ts');
  const { createProgram } = await import('./cli/program.ts');
  console.log(completionsFor(createProgram('spillway'), process.argv.slice(isKubectlCompleter ? 2 : 3)).join('\n'));
} else if (first === 'relay') {
  process.exitCode = await (await import('./cli/relay.ts')).runRelayProgram(process.argv);
} else {
  process.exitCode = await (await import('./cli/program.ts')).runProgram(process.argv);
}
