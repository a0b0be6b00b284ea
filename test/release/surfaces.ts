// Each function lists one kind of name that users depend on. It reads what a user would read, and never the source,
// so the same function serves for the release and for the new build. `root` is the folder of a built checkout.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { run, succeeds } from '../support/lab-process.ts';

const read = (root, file) => readFileSync(join(root, file), 'utf8');

export const manifestsOf = (root) =>
  parseAllDocuments(read(root, 'manifests/install.yaml'), { version: '1.1' }).map((document) => document.toJS());

/** The first column of one section of a help text. A description that wraps is indented further, and is left out. */
function termsUnder(heading, help) {
  const section = help.split('\n\n').find((paragraph) => paragraph.startsWith(`${heading}:\n`)) ?? '';
  return [...section.matchAll(/^ {2}(\S.*?)(?: {2}|$)/gm)].map(([, term]) => term);
}

/** Such as `spillway remote add` and `spillway remote add --label`. */
export async function commandsAndFlags(root, words = []) {
  const { stdout: help } = await succeeds(run(process.execPath, [join(root, 'dist/main.js'), ...words, '--help']));
  const command = ['spillway', ...words].join(' ');
  const flags = termsUnder('Options', help).flatMap((term) => term.match(/(?<=^| )--?[\w-]+/g));
  const names = [command, ...flags.map((flag) => `${command} ${flag}`)];
  for (const [subcommand] of termsUnder('Commands', help).map((term) => term.split(' '))) {
    if (subcommand !== 'help') names.push(...(await commandsAndFlags(root, [...words, subcommand])));
  }
  return names;
}

/** Every path in a JSON schema, and each type and enumerated value that the path accepts. */
function fieldsOf(schema, path) {
  if (typeof schema !== 'object') return [];
  return [
    path,
    ...[schema.type ?? []].flat().map((type) => `${path}: ${type}`),
    ...(schema.enum ?? []).map((value) => `${path} = ${value}`),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, field]) => fieldsOf(field, `${path}.${name}`)),
    ...fieldsOf(schema.items, `${path}[]`),
    ...fieldsOf(schema.additionalProperties, `${path}.*`),
    ...[...(schema.anyOf ?? []), ...(schema.oneOf ?? [])].flatMap((choice) => fieldsOf(choice, path)),
  ];
}

/** Such as `RemoteCluster/v1alpha1.spec.cost`, and the names by which kubectl finds each resource. */
export const resourceFields = (root) =>
  manifestsOf(root)
    .filter(({ kind }) => kind === 'CustomResourceDefinition')
    .flatMap(({ metadata, spec: { names, versions } }) => [
      metadata.name,
      ...(names.shortNames ?? []),
      ...versions
        .filter(({ served }) => served)
        .flatMap(({ name, schema }) => fieldsOf(schema.openAPIV3Schema, `${names.kind}/${name}`)),
    ]);

export const chartValues = (root) => fieldsOf(JSON.parse(read(root, 'manifests/chart/values.schema.json')), 'values');

export const npmScripts = (root) => Object.keys(JSON.parse(read(root, 'package.json')).scripts);

/** Such as `spillway_pods gauge` and `spillway_pods{phase}`. The page also has the labels of series that are absent. */
export const documentedMetrics = (root) =>
  [...read(root, 'docs/reference/metrics.md').matchAll(/^\| `(\w+)` +\| (\w+) +\|([^|]*)\|/gm)].flatMap(
    ([, name, type, labels]) => [
      `${name} ${type}`,
      ...(labels.match(/\w+/g) ?? []).map((label) => `${name}{${label}}`),
    ],
  );

/** Spillway's own metrics in an answer from /metrics, such as `spillway_pods gauge`. */
export const servedMetrics = (text) => [...text.matchAll(/^# TYPE (spillway_\w+ \w+)$/gm)].map(([, metric]) => metric);
