import { excerpt, plain } from '../api/text.ts';
import type { Change } from '../commands/explain/changes.ts';
import type { Current, Departure, Explanation } from '../commands/explain/explanation.ts';
import type { NeedVerdict } from '../commands/explain/needs.ts';
import type { ClusterVerdict } from '../commands/explain/verdicts.ts';
import { describeDomains } from '../translation/topology.ts';
import { asYaml, cell, table } from './output.ts';
import { formatTimeline } from './timeline-text.ts';

const MAX_VALUE_LENGTH = 100;
const MAX_ANNOTATION_LENGTH = 1000;
const MOST_ANNOTATIONS = 50;
const MOST_DEVICE_ROWS = 32;

const indented = (text: string): string => text.trimEnd().replace(/^/gm, '  ');

function describeCurrent({ phase, cluster, remote, node, waiting }: Current): string {
  const where = cluster ? `${remote ? `in ${cluster}` : 'at home'}${node ? `, on ${node}` : ''}` : 'and not scheduled';
  return `Now: ${phase} ${where}${waiting ? `: ${waiting}` : ''}`;
}

function describeTogether({ pods, gang }: NonNullable<Explanation['together']>): string {
  return gang === undefined
    ? `Pods: ${pods}, placed one by one. The verdict is for the first, and ROOM counts them all.`
    : `Pods: ${pods}, placed together as the gang ${gang}`;
}

/** Annotations can come to 256 KiB, which `-o yaml` shows whole. */
function cutShort(annotations: Record<string, string> = {}): Record<string, string> {
  const entries = Object.entries(annotations);
  const shown = entries
    .slice(0, MOST_ANNOTATIONS)
    .map(([key, value]) => [
      key,
      value.length > MAX_ANNOTATION_LENGTH
        ? `${value.slice(0, MAX_VALUE_LENGTH)}... (${value.length} characters)`
        : value,
    ]);
  const more = entries.length - shown.length;
  return Object.fromEntries(more > 0 ? [...shown, ['...', `${more} more`]] : shown) as Record<string, string>;
}

function describeValues({ from, to }: Change): string {
  const values = [from, to].filter((value) => value !== undefined).map((value) => JSON.stringify(value));
  return values.map((text) => excerpt(text, MAX_VALUE_LENGTH)).join(' -> ');
}

function describeDeparture({ remote, pod, changes, secrets, configMaps }: Departure, goesThere: boolean): string[] {
  const names = (references: Departure['secrets']) =>
    cell(references.map(({ name, optional }) => (optional ? `${name} (optional)` : name)).join(', ') || 'none');
  const rows = changes.map((change) => [change.change, change.field, describeValues(change)].map(cell));
  const annotations = cutShort(pod.metadata.annotations);
  const yaml = asYaml({ ...pod, metadata: { ...pod.metadata, annotations } });
  return [
    `${goesThere ? `The copy for ${remote}` : `The copy, if it went to ${remote}`}:\n${indented(yaml)}`,
    table(['CHANGE', 'FIELD', 'VALUE'], rows),
    `Secrets that would leave: ${names(secrets)}\nConfigMaps that would leave: ${names(configMaps)}`,
  ];
}

function describeNeeds(needs: NeedVerdict[]): string {
  if (needs.length === 0) return 'Needs besides room: none were found';
  const lines = needs.flatMap(({ kind, evidence, remotes }) => [
    `  ${kind}: ${evidence}`,
    ...remotes.map(
      ({ name, met, cause, remedy }) =>
        `    ${name}: ${met ? 'met' : `not met: ...${cause}`}${remedy ? `. To meet it, ${remedy}` : ''}`,
    ),
  ]);
  return ['Needs besides room:', ...lines.map((line) => plain(line))].join('\n');
}

/** The domains and the devices in the cluster that the workload would go to. */
function describeHardware(best: ClusterVerdict | undefined): string[] {
  const { name, domains, devices = [] } = best ?? {};
  const rows = devices
    .slice(0, MOST_DEVICE_ROWS)
    .map((each) =>
      [each.node ?? '(a new node)', each.claim, each.request, each.class, each.devices.join(', ')].map(cell),
    );
  const more = devices.length - rows.length;
  return [
    ...(domains ? [cell(`Topology domain in ${name}: ${describeDomains(domains)}`)] : []),
    ...(rows.length > 0 ? [table(['NODE', 'CLAIM', 'REQUEST', 'CLASS', 'DEVICES'], rows)] : []),
    ...(more > 0 ? [`Rows not shown: ${more}. Add "-o yaml" to list them all.`] : []),
  ];
}

export function formatExplanation(explanation: Explanation): string {
  const {
    kind,
    namespace,
    name,
    template,
    current,
    timeline,
    summary,
    together,
    group,
    clusters,
    needs = [],
    copy,
    notes,
    recorded,
  } = explanation;
  const verdict = current?.cluster ? 'If it were placed again' : 'Verdict';
  const heading = [
    `${kind} ${namespace}/${name}${template ? `, ${template}` : ''}`,
    ...(group ? [`Group: it stays in one cluster with ${group}`] : []),
    ...(together ? [describeTogether(together)] : []),
    ...(current ? [describeCurrent(current)] : []),
    `${recorded ? 'Pods' : verdict}: ${summary}`,
    ...notes.map((note) => `Note: ${note}`),
  ];
  const opening = [heading.map(cell).join('\n'), ...(timeline ? [formatTimeline(timeline)] : [])];
  if (recorded) return opening.join('\n\n');
  const rows = clusters.map((each) => [
    each.name,
    each.fits ? 'fits' : 'refused',
    each.rank?.toString(),
    ...(together ? [`${each.room} of ${together.pods}`] : []),
    [each.message, each.remedy].filter(Boolean).join('. '),
  ]);
  const goesRemote = clusters.some(({ remote, rank }) => remote && rank === 1);
  return [
    ...opening,
    table(
      ['CLUSTER', 'VERDICT', 'RANK', ...(together ? ['ROOM'] : []), 'REASON'],
      rows.map((row) => row.map(cell)),
    ),
    ...describeHardware(clusters.find(({ rank }) => rank === 1)),
    describeNeeds(needs),
    ...(copy ? describeDeparture(copy, goesRemote) : ['No copy would be sent, and no Secret would leave.']),
  ].join('\n\n');
}
