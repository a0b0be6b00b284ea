import type { Command } from 'commander';
import { createProgram } from '../src/cli/program.ts';
import { CATALOGUE, type MetricEntry } from '../src/telemetry/catalogue.ts';
import { crds, type Schema } from './crds.ts';
import { code, page, prose, table } from './markdown.ts';

const metrics = page(
  'Metrics',
  "What `GET /metrics` serves, beside Node's `process_*` and `nodejs_*`. [Monitoring](../monitoring.md) says how to add up replicas.",
  table(
    ['Metric', 'Type', 'Labels', 'Meaning'],
    Object.entries<MetricEntry>(CATALOGUE)
      .toSorted(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, { type, labels = [], help }]) => [
        code(`spillway_${name}`),
        type,
        labels.map(code).join(', '),
        help,
      ]),
  ),
);

/** Kubernetes' own types, which its reference describes. */
const BORROWED = new Set([
  'affinity',
  'tolerations',
  'taints',
  'namespaceSelector',
  'clusterSelector',
  'conditions',
  'policy',
]);

function typeOf(schema: Schema): string {
  if (schema.enum) return schema.enum.map(code).join(', ');
  if (schema['x-kubernetes-int-or-string']) return 'quantity';
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  if (typeof schema.additionalProperties === 'object') return `map of ${typeOf(schema.additionalProperties as Schema)}`;
  return schema.type ?? 'any';
}

function fieldRows({ properties = {}, required = [] }: Schema, prefix: string): string[][] {
  return Object.entries(properties).flatMap(([name, field]) => {
    const absent = required.includes(name) ? 'required' : '';
    const standard = field.default === undefined ? absent : code(JSON.stringify(field.default));
    const inner = BORROWED.has(name)
      ? []
      : fieldRows(field.items ?? field, `${prefix}${name}${field.items ? '[]' : ''}.`);
    return [[code(prefix + name), typeOf(field), standard, prose(field.description)], ...inner];
  });
}

const resources = page(
  'Resources',
  "Tolerations, taints, affinity, selectors and conditions have Kubernetes' own fields.",
  ...crds.flatMap(({ spec: { group, names, scope, versions } }) =>
    versions.flatMap(({ name, schema: { openAPIV3Schema: schema } }) => [
      `## ${names.kind}`,
      `${schema.description} API version ${code(`${group}/${name}`)}, scope ${scope}, short name ${names.shortNames.map(code).join(', ')}.`,
      table(
        ['Field', 'Type', 'Default', 'Meaning'],
        ['spec', 'status'].flatMap((part) => fieldRows(schema.properties?.[part] ?? {}, `${part}.`)),
      ),
    ]),
  ),
);

function helpSections(command: Command, parents: string[] = []): string[] {
  const path = [...parents, command.name()];
  let help = '';
  command
    .configureHelp({ helpWidth: 110 })
    .configureOutput({ writeOut: (text) => (help += text), getOutHasColors: () => false })
    .outputHelp();
  const own = [`## ${path.join(' ')}`, `\`\`\`text\n${help.trim()}\n\`\`\``];
  return [...own, ...command.commands.flatMap((child) => helpSections(child, path))];
}

const cli = page(
  'Commands',
  'Each also runs as `kubectl spillway`, and takes the options of the first section.',
  ...helpSections(createProgram('spillway')),
);

export const referencePages = { metrics, resources, cli };
