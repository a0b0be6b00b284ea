import { stringify } from 'yaml';

/** Columns as kubectl prints them. */
export function table(header: string[], rows: string[][]): string {
  const lines = [header, ...rows];
  const widths = header.map((_, column) => Math.max(...lines.map((line) => line[column]?.length ?? 0)));
  const format = (line: string[]) => line.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('   ');
  return lines.map((line) => format(line).trimEnd()).join('\n');
}

export type Format = 'json' | 'yaml';

/** In version 1.1, as Kubernetes reads it: there, a bare `on` or `no` is a boolean. */
export const asYaml = (value: unknown): string =>
  stringify(value, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 });

export function printAs(format: Format, value: unknown): void {
  process.stdout.write(format === 'json' ? `${JSON.stringify(value, null, 2)}\n` : asYaml(value));
}

/** On standard error, so that standard output stays fit for a pipe. */
export function progress(message: string): void {
  console.error(message);
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

/** A message can come from a remote or a tenant, and must neither break the table nor drive the terminal. */
export const cell = (text: string | undefined): string => text?.replace(/[\s\p{Cc}]+/gu, ' ').trim() || '-';

/** Prices have no currency, and may be far below a hundredth of one. */
export const price = (amount: number | undefined): string | undefined =>
  amount?.toLocaleString('en-US', { maximumSignificantDigits: 6, useGrouping: false });
