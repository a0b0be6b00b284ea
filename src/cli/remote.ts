import { Option, type Command } from 'commander';
import { addRemote, type Registration } from '../admin/remote-add.ts';
import { whenReady } from '../admin/waiting.ts';
import { GROUP, isOwnKey } from '../api/names.ts';
import type { Labels } from '../api/objects.ts';
import { labelKey, labelValue } from '../api/schema-parts.ts';
import { KubeClient } from '../kube/client.ts';
import { RemoteClusters } from '../kube/kinds.ts';
import { readKubeconfigs, type Access } from '../kube/kubeconfig.ts';
import { homeAccess, installNamespace } from './connection.ts';
import { outputOption, parsedBy, timeoutOption } from './flags.ts';
import { examples, printAs, progress, type Format } from './output.ts';

interface AddOptions {
  remoteKubeconfig?: string;
  remoteContext?: string;
  label?: Labels;
  podSecurity?: Registration['podSecurity'];
  stats?: boolean;
  wait: boolean;
  timeout: number;
  output?: Format;
}

function addLabels(text: string, earlier: Labels | undefined): Labels {
  const labels = { ...earlier };
  for (const pair of text.split(',')) {
    const [key = '', value, ...rest] = pair.trim().split('=');
    if (value === undefined || rest.length > 0) throw new RangeError('write it as key=value');
    if (!labelKey.safeParse(key).success) throw new RangeError(`${JSON.stringify(key)} is not a label key`);
    if (!labelValue.safeParse(value).success) throw new RangeError(`${JSON.stringify(value)} is not a label value`);
    if (isOwnKey(key)) throw new RangeError(`labels under ${GROUP}/ are set by Spillway`);
    labels[key] = value;
  }
  return labels;
}

function remoteAccess(command: Command, { remoteKubeconfig, remoteContext }: AddOptions): Access {
  if (remoteKubeconfig) return readKubeconfigs([remoteKubeconfig], remoteContext || undefined);
  if (remoteContext) return homeAccess(command, remoteContext);
  return command.error('error: say which cluster to add, with --remote-kubeconfig or --remote-context');
}

async function add(name: string, options: AddOptions, command: Command): Promise<void> {
  const { label: labels = {}, podSecurity, stats, timeout: timeoutMs } = options;
  const remote = new KubeClient(remoteAccess(command, options), { timeoutMs });
  const home = new KubeClient(homeAccess(command), { timeoutMs });
  if (remote.transport.access.cluster['insecure-skip-tls-verify']) {
    progress("warning: the remote kubeconfig skips checking the server's certificate, so Spillway will too");
  }
  const patience = { timeoutMs, report: progress };
  const registration = { name, namespace: installNamespace(command), labels, podSecurity, stats };
  const { cluster, created } = await addRemote(home, remote, registration, patience);
  if (!options.output) console.log(`remotecluster.${GROUP}/${name} ${created ? 'created' : 'configured'}`);
  const latest = options.wait ? await whenReady(home, RemoteClusters, cluster, patience) : cluster;
  if (options.output)
    printAs(options.output, { ...latest, metadata: { ...latest.metadata, managedFields: undefined } });
  else if (options.wait) console.log(`remote "${name}" is Ready`);
}

export function addRemoteCommand(program: Command): void {
  program
    .command('remote')
    .description('manage the clusters that pods may be sent to')
    .command('add')
    .summary('register a remote, or rotate its token')
    .description(
      'Register a remote, or rotate its token. Your credential for the remote is used once, to create a ' +
        "ServiceAccount there. Only that account's token is stored at home.",
    )
    .argument('<name>', 'what to call the remote; its virtual node is spillway-<name>')
    .option('--remote-kubeconfig <file>', "an admin's kubeconfig for the remote (default: home's kubeconfig)")
    .option('--remote-context <name>', "the remote's context in that kubeconfig")
    .option('--label <key=value>', 'a cluster label, for policies to select on; repeatable', parsedBy(addLabels))
    .addOption(
      new Option('--pod-security <level>', 'the most that pods sent there may ask for (at first: Baseline)').choices([
        'Baseline',
        'Privileged',
      ]),
    )
    .option('--stats', "for kubectl top: grant get on nodes/proxy there, which opens every kubelet's API to Spillway")
    .option('--no-stats', 'take that grant back')
    .option('--no-wait', 'do not wait for the remote to be Ready')
    .addOption(timeoutOption('how long to wait at each step', '1m'))
    .addOption(outputOption('print the resulting RemoteCluster'))
    .addHelpText(
      'after',
      examples(
        `${program.name()} remote add east --remote-kubeconfig east.yaml --label region=eu`,
        `${program.name()} remote add west --context home --remote-context west`,
      ),
    )
    .action(add);
}
