import { keyOf, type KubeObject } from '../../src/api/objects.ts';
import { preferredNodeOf } from './pods.ts';
import { START_MS } from './virtual-clock.ts';

const ROUTINE_CONDITIONS = ['Initialized', 'ContainersReady', 'Ready'];
const LONGEST_FACT = 260;

export const formatTime = (ms) => `${((ms - START_MS) / 1000).toFixed(3)}s`;

/** What is worth knowing about an object. A line of the trace shows the facts that a change has added. */
function factsOf(object) {
  if (!object) return [];
  if (object.kind === 'Event') return [`${object.reason}: ${object.message}`];
  const { metadata, spec = {}, status = {} } = object;
  const conditions = (status.conditions ?? []).filter(({ type }) => !ROUTINE_CONDITIONS.includes(type));
  const podFacts = object.kind === 'Pod' && [
    `cpu=${spec.containers[0].resources?.requests?.cpu} priority=${spec.priority}`,
    `gates=[${spec.schedulingGates?.map(({ name }) => name).join() ?? ''}]`,
    preferredNodeOf(object) && `prefers=${preferredNodeOf(object)}`,
  ];
  return [
    ...(podFacts || []),
    spec.nodeName && `node=${spec.nodeName}`,
    spec.replicas !== undefined && `replicas=${spec.replicas}`,
    spec.resources && `storage=${spec.resources.requests.storage}`,
    metadata.annotations?.['volume.kubernetes.io/selected-node'],
    metadata.deletionTimestamp && 'deleted',
    status.phase,
    status.reason,
    ...conditions.map(({ type, status: value, reason = '', message = '' }) =>
      `${type}=${value} ${reason} ${message}`.trim(),
    ),
  ].filter(Boolean);
}

/** A fault has a text, and a change has the other fields. */
interface Entry {
  atMs: number;
  text?: string;
  cluster?: string;
  actor?: string;
  next?: KubeObject;
  previous?: KubeObject;
}

/** Remembers every change and every fault, to tell the story of a few objects afterwards. */
export class Trace {
  #entries: Entry[] = [];
  #clock;

  constructor(clock) {
    this.#clock = clock;
  }

  follow({ name, server }) {
    server.observers.push((kind, next, previous) => {
      if (kind.kind !== 'Lease')
        this.#entries.push({ atMs: this.#clock.nowMs, cluster: name, actor: server.actor, next, previous });
    });
  }

  note(text) {
    this.#entries.push({ atMs: this.#clock.nowMs, text });
  }

  /** The last changes to the objects whose names begin with one of these, and the faults in between. */
  about(subjects, untilMs = Infinity, most = 40) {
    const lines = this.#entries
      .filter(({ atMs }) => atMs <= untilMs)
      .flatMap(({ atMs, text, cluster, actor, next, previous }) => {
        if (text) return { atMs, text: `** ${text}`, isFault: true };
        const { kind, metadata } = next ?? previous;
        if (!subjects.some((name) => metadata.name.startsWith(name))) return [];
        const known = factsOf(previous);
        const news = next ? factsOf(next).filter((fact) => !known.includes(fact)) : ['gone'];
        const shown = [...(previous ? [] : ['created']), ...news].map((fact) => fact.slice(0, LONGEST_FACT)).join('; ');
        return shown
          ? { atMs, text: `${cluster} ${kind} ${keyOf(metadata)}${actor ? ` by ${actor}` : ''}: ${shown}` }
          : [];
      });
    const sinceMs = (lines.filter(({ isFault }) => !isFault).slice(-most)[0]?.atMs ?? untilMs) - 30_000;
    const changes = new Set(lines.filter(({ isFault }) => !isFault).slice(-most));
    const shown = lines.filter((line) => changes.has(line) || (line.isFault && line.atMs >= sinceMs));
    return shown.map(({ atMs, text }) => `${formatTime(atMs).padStart(10)} ${text}`).join('\n');
  }
}
