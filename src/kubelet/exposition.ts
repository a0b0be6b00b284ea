import { timeMs } from '../api/objects.ts';

export const EXPOSITION_TYPE = 'text/plain; version=0.0.4';

const quoted = (value: string): string => `"${value.replaceAll(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`;

/** Prometheus' text format. Unlike prom-client, it can give each sample the time at which a remote node measured it. */
export class Exposition {
  readonly #families = new Map<string, Map<string, string>>();

  /** A value that is not known is left out. So is a second sample of one series, which Prometheus would count as an error. */
  add(name: string, labels: Record<string, string>, value: number | undefined, time?: string): void {
    if (!Number.isFinite(value)) return;
    const pairs = Object.entries(labels).map(([key, text]) => `${key}=${quoted(text)}`);
    const series = pairs.length > 0 ? `${name}{${pairs.join(',')}}` : name;
    const samples = this.#families.get(name) ?? new Map<string, string>();
    this.#families.set(name, samples);
    if (!samples.has(series)) samples.set(series, [series, value, timeMs(time) || []].flat().join(' '));
  }

  toString(): string {
    const lines = [...this.#families].flatMap(([name, samples]) => [
      `# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}`,
      ...samples.values(),
    ]);
    return lines.map((line) => `${line}\n`).join('');
  }
}
