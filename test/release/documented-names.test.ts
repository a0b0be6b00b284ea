// Users depend on the names that a release's reference pages show. `npm run generate -- --check` holds today's pages
// to the source, so a name that they still show is one that still exists.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../support/lab-process.ts';
import { LAST_RELEASE, releasedFile } from './releases.ts';

const sectionsOf = (page) =>
  page
    .split(/^## /m)
    .slice(1)
    .map((text) => ({ title: text.slice(0, text.indexOf('\n')), text }));
const codeIn = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, code]) => code);

/** The cells of each table row that starts with a name. */
const rowsOf = (text) =>
  [...text.matchAll(/^\| `([^`]+)` +\|(.*)\|$/gm)].map(([, name, rest]) => [
    name,
    ...rest.split('|').map((cell) => cell.trim()),
  ]);

/** A description that wraps is indented further than the flags are, so a flag that it mentions is left out. */
const commandsAndFlags = (page) =>
  sectionsOf(page).flatMap(({ title: command, text }) => [
    command,
    ...[...text.matchAll(/^ {2}(?:(-\w), )?(--[\w-]+)/gm)].flatMap(([, ...flags]) =>
      flags.filter(Boolean).map((flag) => `${command} ${flag}`),
    ),
  ]);

/** Each kind's API version and short names, and each field with its type or with each of its values. */
const resourceFields = (page) =>
  sectionsOf(page).flatMap(({ title: kind, text }) => [
    ...codeIn(/API version .*/.exec(text)[0]).map((name) => `${kind} as ${name}`),
    ...rowsOf(text).flatMap(([field, type]) =>
      (type.includes('`') ? codeIn(type) : [type]).map((accepted) => `${kind} ${field}: ${accepted}`),
    ),
  ]);

const chartValues = (page) => rowsOf(page).map(([name]) => name);

const metrics = (page) =>
  rowsOf(page).flatMap(([name, type, labels]) => [
    `${name} ${type}`,
    ...codeIn(labels).map((label) => `${name}{${label}}`),
  ]);

describe(`the names that the docs of ${LAST_RELEASE} show`, () => {
  for (const [what, file, namesIn, examples] of [
    ['command and flag', 'cli', commandsAndFlags, ['spillway remote add --remote-kubeconfig', 'spillway offload -l']],
    [
      'resource field',
      'resources',
      resourceFields,
      ['NamespaceOffloading as nso', 'RemoteCluster spec.cost: number', 'RemoteCluster spec.network: Routed'],
    ],
    ['chart value', 'chart-values', chartValues, ['image.pullPolicy']],
    ['metric', 'metrics', metrics, ['spillway_pods gauge', 'spillway_pods{phase}']],
  ] as const) {
    it(`include no ${what} that has gone`, async () => {
      const path = `docs/reference/${file}.md`;
      const released = namesIn(await releasedFile(LAST_RELEASE, path));
      // The examples prove that the page was read at all, since an empty list would lose nothing.
      expect(released).to.include.members(examples);
      const current = namesIn(readFileSync(join(ROOT, path), 'utf8'));
      expect(released.filter((name) => !current.includes(name))).to.deep.equal([]);
    });
  }
});
