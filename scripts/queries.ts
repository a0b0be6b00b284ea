// PromQL for the dashboards and the alerts. Every replica reports the same gauges, but counts only its own work.
import type { CATALOGUE } from '../src/telemetry/catalogue.ts';

export type MetricName = keyof typeof CATALOGUE;

export interface Selection {
  where?: string;
  by?: string;
  over?: string;
}

export const series = (name: string, where = '') => `spillway_${name}${where && `{${where}}`}`;
const aggregate = (operator: string, by: string | undefined, inner: string) =>
  by ? `${operator} by (${by}) (${inner})` : `${operator}(${inner})`;
const windowed = (change: string, name: string, { where, by, over = '$__rate_interval' }: Selection) =>
  aggregate('sum', by, `${change}(${series(name, where)}[${over}])`);

export const gauge = (name: MetricName, { where, by }: Selection = {}) => aggregate('max', by, series(name, where));

export const rate = (name: MetricName, selection: Selection = {}) => windowed('rate', name, selection);

export const increase = (name: MetricName | `${MetricName}_count`, selection: Selection = {}) =>
  windowed('increase', name, selection);

export function quantile(share: number, name: MetricName, selection: Selection = {}): string {
  const by = selection.by ? `${selection.by}, le` : 'le';
  return `histogram_quantile(${share}, ${windowed('rate', `${name}_bucket`, { ...selection, by })})`;
}

/** The seconds from now until the earliest of the timestamps that the replicas report. */
export const secondsLeft = (name: MetricName, { where, by }: Selection = {}) =>
  `${aggregate('min', by, series(name, where))} - time()`;

/** The share of each selected budget that is in use. A limit of zero yields no series. */
export const budgetShare = (selection: Selection) =>
  `${gauge('budget_used', selection)} / (${gauge('budget_limit', selection)} > 0)`;

/** Names the series of home, whose remote label is empty. */
export const namingHome = (query: string) => `label_replace(${query}, "remote", "(home)", "remote", "")`;

/** An outage has an alert of its own, and would set off most of the others. */
export const unlessDown = (query: string) => `${query} unless on (remote) ${gauge('remote_up', { by: 'remote' })} == 0`;
