import type { Command } from 'commander';
import { readNamespaceStatus } from '../commands/namespace-status.ts';
import { readOverview } from '../commands/status.ts';
import { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { homeAccess, installNamespace } from './connection.ts';
import { namespaceName, outputOption, parsedBy, timeoutOption } from './flags.ts';
import { examples, printAs, progress, type Format } from './output.ts';
import { formatNamespaceStatus, formatOverview } from './status-text.ts';

interface Options {
  namespace?: string;
  timeout: number;
  output?: Format;
}

async function show({ namespace: given, timeout, output }: Options, command: Command, programName: string) {
  const access = homeAccess(command);
  const home = new KubeClient(access, { timeoutMs: timeout });
  // A script must not get another shape of output than it asked for, so only a person is shown a namespace instead.
  const overview = given
    ? undefined
    : await readOverview(home, installNamespace(command)).catch(ignoring(...(output ? [] : [403])));
  if (overview) return output ? printAs(output, overview) : console.log(formatOverview(overview, programName));
  const namespace = given || access.namespace || 'default';
  if (!given)
    progress(`You may not read the whole cluster, so this is the namespace ${namespace}. Name another with -n.`);
  const status = await readNamespaceStatus(home, namespace);
  return output ? printAs(output, status) : console.log(formatNamespaceStatus(status, programName));
}

export function addStatusCommand(program: Command): void {
  const name = program.name();
  program
    .command('status')
    .description(
      'show the remotes and their room, the offloaded namespaces, their volumes, and why pods and gangs wait',
    )
    .option(
      '-n, --namespace <name>',
      "show one namespace's policy, budget, remotes and waiting pods; the view role there is enough",
      parsedBy(namespaceName),
    )
    .addOption(timeoutOption('how long to wait for the API server', '30s'))
    .addOption(outputOption('print in this format instead of tables'))
    .addHelpText('after', examples(`${name} status`, `${name} status -n ml`, `${name} status -o json | jq .waiting`))
    .action((options: Options, command: Command) => show(options, command, name));
}
