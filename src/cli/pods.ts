import { Option, type Command } from 'commander';
import { sameJson } from '../api/equality.ts';
import { PodListing, type PodRow } from '../commands/pods.ts';
import { KubeClient } from '../kube/client.ts';
import { homeAccess } from './connection.ts';
import { namespaceName, outputOption, parsedBy, timeoutOption } from './flags.ts';
import { interruption } from './interruption.ts';
import { cell, examples, price, printAs, progress, table, type Format } from './output.ts';

interface Options {
  namespace?: string;
  allNamespaces?: boolean;
  watch?: boolean;
  timeout: number;
  output?: Format;
}

const HEADER = ['NAME', 'PHASE', 'CLUSTER', 'NODE', 'PRICE/HOUR', 'QUEUE', 'REASON'];
/** Changes that come together are printed together. */
const GATHER_MS = 200;
/** Every pod of a long queue moves up whenever one starts, so a watch shows only the moves among the first. */
const WATCHED_PLACES = 10;

export function formatPods(rows: PodRow[], hasNamespaces: boolean): string {
  const cellsOf = (row: PodRow) => [
    ...(hasNamespaces ? [row.namespace] : []),
    row.name,
    row.phase,
    row.cluster,
    row.node,
    price(row.hourlyPrice),
    row.queuePosition?.toString(),
    [[row.reason, row.message].filter(Boolean).join(': '), row.note && `Note: ${row.note}`].filter(Boolean).join('. '),
  ];
  return table(
    hasNamespaces ? ['NAMESPACE', ...HEADER] : HEADER,
    rows.map((row) => cellsOf(row).map(cell)),
  );
}

/** The rows that are new or have changed. A pod that has gone is shown once more, with the phase `Deleted`. */
export function changedRows(before: Map<string, PodRow>, now: Map<string, PodRow>): PodRow[] {
  const essence = (row: PodRow | undefined) =>
    row?.queuePosition ? { ...row, queuePosition: Math.min(row.queuePosition, WATCHED_PLACES + 1) } : row;
  const gone = [...before].filter(([uid]) => !now.has(uid));
  return [
    ...gone.map(([, { namespace, name, cluster, remote, node }]) => ({
      namespace,
      name,
      phase: 'Deleted',
      cluster,
      remote,
      node,
    })),
    ...[...now].flatMap(([uid, row]) => (sameJson(essence(row), essence(before.get(uid))) ? [] : row)),
  ];
}

async function watch(listing: PodListing, { output, allNamespaces = false }: Options): Promise<void> {
  let shown = new Map<string, PodRow>();
  let hasHeader = false;
  let timer: NodeJS.Timeout | undefined;
  function print(): void {
    const rows = listing.rows();
    const changed = changedRows(shown, rows);
    [shown, timer] = [rows, undefined];
    if (output) {
      for (const row of changed) {
        if (output === 'yaml') console.log('---');
        printAs(output, row);
      }
    } else if (changed.length > 0) {
      const lines = formatPods(changed, allNamespaces).split('\n');
      console.log(lines.slice(hasHeader ? 1 : 0).join('\n'));
      hasHeader = true;
    }
  }
  const signal = interruption();
  print();
  await listing.follow(() => (timer ??= setTimeout(print, GATHER_MS)), signal);
  clearTimeout(timer);
}

async function list(options: Options, command: Command): Promise<void> {
  const access = homeAccess(command);
  const namespace = options.allNamespaces ? undefined : options.namespace || access.namespace || 'default';
  const listing = await new PodListing(new KubeClient(access, { timeoutMs: options.timeout }), namespace).read();
  if (options.watch) return watch(listing, options);
  const pods = [...listing.rows().values()];
  if (options.output) printAs(options.output, { pods });
  else if (pods.length > 0) console.log(formatPods(pods, !namespace));
  else progress(namespace ? `There are no pods in the namespace ${namespace}.` : 'There are no pods.');
}

export function addPodsCommand(program: Command): void {
  program
    .command('pods')
    .description('list pods with their cluster, real node and hourly price, or with why they wait')
    .option('-n, --namespace <name>', "the namespace (default: the context's)", parsedBy(namespaceName))
    .addOption(new Option('-A, --all-namespaces', 'list the pods of every namespace').conflicts('namespace'))
    .option('-w, --watch', 'go on to print each pod again when it changes, until Ctrl-C')
    .addOption(timeoutOption('how long to wait for the API server', '30s'))
    .addOption(outputOption('print in this format instead of a table'))
    .addHelpText(
      'after',
      examples(
        `${program.name()} pods -n ml`,
        `${program.name()} pods -n ml --watch`,
        `${program.name()} pods -A -o json | jq '[.pods[].hourlyPrice] | add'`,
      ),
    )
    .action(list);
}
