#!/usr/bin/env node
process.exitCode =
  process.argv[2] === 'relay'
    ? await (await import('./cli/relay.ts')).runRelayProgram(process.argv)
    : await (await import('./cli/program.ts')).runProgram(process.argv);
