import type { WorkloadForecast } from '../commands/explain/forecast.ts';
import { cell, table } from './output.ts';

const ANSWERS = { yes: 'yes', later: 'when there is room', no: 'no' };

export function formatForecast(namespace: string, workloads: WorkloadForecast[]): string {
  if (workloads.length === 0) return `The namespace ${namespace} has no workloads. Nothing was changed.`;
  const rows = workloads.map(({ kind, name, leaves, remotes, reason }) =>
    [`${kind}/${name}`, ANSWERS[leaves], remotes.join(','), reason].map(cell),
  );
  const able = workloads.filter(({ leaves }) => leaves !== 'no').length;
  return [
    table(['WORKLOAD', 'COULD LEAVE', 'TO', 'REASON'], rows),
    `${able} of ${workloads.length} workloads in ${namespace} could leave. Nothing was changed.`,
  ].join('\n\n');
}
