// A relay runs in every offloaded namespace of a remote, so this command loads nothing that the others need.
import { Command, InvalidArgumentError, Option } from 'commander';
import { interruption } from './interruption.ts';

function parseDomain(text: string): string {
  if (!/^[a-z0-9]([-a-z0-9.]{0,198}[a-z0-9])?$/.test(text))
    throw new InvalidArgumentError('Give a domain in lower case, such as cluster.local.');
  return text;
}

export const clusterDomainOption = (): Option =>
  new Option('--cluster-domain <domain>', "home's cluster domain, under which copies behind a tunnel find its Services")
    .argParser(parseDomain)
    .default('cluster.local');

export function addRelayCommand(program: Command): Command {
  return program
    .command('relay')
    .description("run a tunnel's end in a remote namespace; Spillway starts these itself")
    .addOption(clusterDomainOption())
    .addHelpText('after', '\nExamples:\n  spillway relay --cluster-domain cluster.local')
    .action(async (flags: { clusterDomain: string }) => {
      const { runRelay } = await import('../app/relay.ts');
      await runRelay(flags, interruption());
    });
}

export async function runRelayProgram(argv: string[]): Promise<typeof process.exitCode> {
  await addRelayCommand(new Command('spillway')).parent?.parseAsync(argv);
  return process.exitCode;
}
