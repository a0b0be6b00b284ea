import { generatedNotice } from './notice.ts';

export const page = (title: string, ...blocks: string[]) =>
  `${[`<!-- ${generatedNotice()} -->`, `# ${title}`, ...blocks].join('\n\n')}\n`;

export const code = (text: string) => `\`${text}\``;

const row = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;

export const table = (header: string[], rows: string[][]) =>
  [header, header.map(() => '---'), ...rows].map(row).join('\n');

/** Outside code, Markdown would take `<name>` for a tag. */
export const prose = (text = '') => text.replaceAll(/`[^`]*`|</g, (match) => (match === '<' ? '&lt;' : match));
