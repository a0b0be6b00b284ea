import { Document, Scalar, visit } from 'yaml';
import { escaped, needsEscaping, plain } from '../api/text.ts';

/** Columns as kubectl prints them. */
export function table(header: string[], rows: string[][]): string {
  const lines = [header, ...rows];
  const widths = header.map((_, column) =>
    lines.reduce((widest, line) => Math.max(widest, line[column]?.length ?? 0), 0),
  );
  const format = (line: string[]) => line.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('   ');
  return lines.map((line) => format(line).trimEnd()).join('\n');
}

export type Format = 'json' | 'yaml';

/** In version 1.1, as Kubernetes reads it: there, a bare `on` or `no` is a boolean. */
export function asYaml(value: unknown): string {
  const document = new Document(value, { version: '1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === 'string' && needsEscaping(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return escaped(document.toString({ lineWidth: 0, directives: false }));
}

export function printAs(format: Format, value: unknown): void {
  process.stdout.write(format === 'json' ? `${escaped(JSON.stringify(value, null, 2))}\n` : asYaml(value));
}

/** On standard error, so that standard output stays fit for a pipe. Later lines are indented, so that none passes for a message. */
export function progress(message: string): void {
  console.error(
    message
      .split('\n')
      .map(plain)
      .join('\n')
      .replace(/\n(?=\S)/g, '\n  '),
  );
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

/** A message can come from a remote or a tenant, and must neither break the table nor drive the terminal. */
export const cell = (text: string | undefined): string =>
  plain(text ?? '')
    .replace(/\s+/g, ' ')
    .trim() || '-';

/** Prices have no currency, and may be far below a hundredth of one. */
export const price = (amount: number | undefined): string | undefined =>
  Number.isNaN(amount)
    ? 'unknown'
    : amount?.toLocaleString('en-US', { maximumSignificantDigits: 6, useGrouping: false });
