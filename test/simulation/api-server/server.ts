import { sameJson } from '../../../src/api/equality.ts';
import { isFinished, timeMs, timestamp } from '../../../src/api/objects.ts';
import * as kinds from '../../../src/kube/kinds.ts';
import { isDeleted, withMetadata, withStatus } from '../pods.ts';
import { KIND_RULES } from './kind-rules.ts';
import { conflict, forbidden, invalid, notFound, Refusal, STALE } from './refusal.ts';
import { Revision, Table } from './table.ts';

export const KINDS = Object.values(kinds).filter((each) => typeof each === 'object');
export const kindOf = (object) => KINDS.find(({ kind }) => kind === object.kind);

const isHeld = ({ kind, metadata, spec }) =>
  metadata.finalizers?.length > 0 ||
  metadata.deletionGracePeriodSeconds > 0 ||
  (kind === 'Namespace' && spec.finalizers?.length > 0);

const stageOf = (pod) => `${pod.spec.nodeName} ${pod.status.phase} ${isDeleted(pod)}`;

const whyFinalizersMayNotChange = ({ metadata }, old) =>
  isDeleted(old) && metadata.finalizers?.some((each) => !old.metadata.finalizers?.includes(each))
    ? 'metadata.finalizers: Forbidden: no new finalizers can be added if the object is being deleted'
    : undefined;

/**
 * An API server in memory. The stand-ins call these methods, and clients reach them through `rest.ts`.
 * Stored objects are shared with every reader, so nobody may change one in place.
 */
export class ApiServer {
  version = 1;
  /** The client whose request is being served. It is unset while a stand-in or a test writes. */
  actor;
  /** Each is called with the kind, the new object and the old one. It may throw a Refusal, or return another object. */
  admitters = [];
  /** Each hears every change, as `(kind, next, previous)`. */
  observers = [];
  /** It is set while listeners hear of the changes that a restore makes. */
  isRestoring = false;
  wasRestored = false;
  #tables = new Map();

  constructor(clock, random, { historyLength = 200 } = {}) {
    this.clock = clock;
    this.random = random;
    for (const kind of KINDS) this.#tables.set(kind.plural, new Table(kind, historyLength));
    for (const name of ['default', 'kube-system', 'kube-node-lease'])
      this.create(kinds.Namespaces, { metadata: { name } });
  }

  table({ plural }) {
    return this.#tables.get(plural);
  }

  /** The listener gets the new state and the old one, in the middle of the write. So it must not write itself. */
  on(kind, listener) {
    this.table(kind).listeners.push(listener);
  }

  get(kind, ref) {
    return this.table(kind).get(ref)?.object;
  }

  /** The present state of this very object, unless it has gone or a namesake has replaced it. */
  latest(kind, { metadata }) {
    const found = this.get(kind, metadata);
    return found?.metadata.uid === metadata.uid ? found : undefined;
  }

  list(kind, namespace) {
    return this.table(kind)
      .all(namespace)
      .map(({ object }) => object);
  }

  require(kind, ref, { uid, resourceVersion } = {}) {
    const found = this.get(kind, ref);
    if (!found) throw notFound(kind.plural, ref.name);
    if (uid && uid !== found.metadata.uid)
      throw conflict(kind.plural, ref.name, 'Precondition failed: the UID differs');
    if (resourceVersion && resourceVersion !== found.metadata.resourceVersion)
      throw conflict(kind.plural, ref.name, STALE);
    return found;
  }

  create(kind, given, { dryRun = false } = {}) {
    const { hasGeneration, created } = KIND_RULES[kind.kind] ?? {};
    const { namespace, generateName } = given.metadata;
    const name = given.metadata.name || `${generateName}${this.random.hex(8)}`;
    if (namespace !== undefined && isDeleted(this.require(kinds.Namespaces, { name: namespace })))
      throw forbidden(
        kind.plural,
        name,
        `unable to create new content in namespace ${namespace} because it is being terminated`,
      );
    const now = this.clock.timestamp;
    const metadata = {
      ...given.metadata,
      name,
      uid: this.#newUid(),
      creationTimestamp: now,
      generation: hasGeneration ? 1 : undefined,
      managedFields: undefined,
    };
    const typed = { ...given, apiVersion: kind.apiVersion, kind: kind.kind, metadata };
    const object = this.#admitted(kind, created?.(typed, now) ?? typed);
    if (this.get(kind, metadata)) throw new Refusal(409, 'AlreadyExists', `${kind.plural} "${name}" already exists`);
    return dryRun ? object : this.commit(kind, object);
  }

  /** Replaces the object or its status. A UID or resourceVersion in it is a precondition. */
  update(kind, given, { subresource, dryRun = false } = {}) {
    const old = this.require(kind, given.metadata, given.metadata);
    const object = subresource === 'status' ? this.#withNewStatus(old, given) : this.#withNewSpec(kind, old, given);
    if (sameJson(object, old)) return old;
    return dryRun ? object : this.commit(kind, object);
  }

  delete(kind, ref, { gracePeriodSeconds, preconditions, dryRun } = {}) {
    const old = this.require(kind, ref, preconditions);
    const { deletionGracePeriodSeconds: earlierGrace, deletionTimestamp, generation } = old.metadata;
    const isGraceful = kind.kind === 'Pod' && old.spec.nodeName && !isFinished(old);
    const grace = isGraceful ? (gracePeriodSeconds ?? earlierGrace ?? old.spec.terminationGracePeriodSeconds) : 0;
    if (dryRun || grace >= earlierGrace) return old;
    if (kind.kind !== 'Pod' && !isHeld(old)) return this.commit(kind, old, true);
    const sinceMs = deletionTimestamp ? timeMs(deletionTimestamp) - earlierGrace * 1000 : this.clock.nowMs;
    const marked = withMetadata(old, {
      deletionTimestamp: timestamp(Math.max(sinceMs + grace * 1000, this.clock.nowMs)),
      deletionGracePeriodSeconds: grace,
      generation: generation && generation + Number(!deletionTimestamp),
    });
    // A pod that goes at once is first stored with its deletionTimestamp, so a watch sees two changes.
    if (kind.kind === 'Pod' && !isHeld(marked)) this.commit(kind, marked, false);
    return this.commit(kind, kind.kind === 'Namespace' ? withStatus(marked, { phase: 'Terminating' }) : marked);
  }

  /** Stores the object with no checks, or removes it if it has been deleted and nothing holds it any more. */
  commit(kind, given, isRemoval = isDeleted(given) && !isHeld(given)) {
    const object = withMetadata(given, { resourceVersion: String(++this.version) });
    this.#apply(kind, new Revision(object), isRemoval);
    return object;
  }

  snapshot() {
    return { version: this.version, revisions: new Map(KINDS.map((kind) => [kind, this.table(kind).all()])) };
  }

  /** Goes back to the snapshot, as an API server does that is started on a restored etcd. */
  restore({ version, revisions }, { isBumped = false } = {}) {
    this.version = isBumped ? this.version + 1_000_000 : version;
    this.isRestoring = this.wasRestored = true;
    const others = KINDS.filter((kind) => kind !== kinds.Namespaces && kind !== kinds.Pods);
    for (const kind of [kinds.Namespaces, ...others, kinds.Pods]) {
      const table = this.table(kind);
      const earlier = new Map(revisions.get(kind).map(({ object }) => [object.metadata.uid, object]));
      for (const revision of table.all()) {
        const { object } = revision;
        // No write can unbind a pod or undo its end, so the stand-ins hear that such a pod has gone, and then come.
        const old = earlier.get(object.metadata.uid);
        const stays = old && (kind !== kinds.Pods || stageOf(old) === stageOf(object));
        if (!stays) this.#apply(kind, revision, true);
      }
      for (const revision of revisions.get(kind))
        if (table.get(revision.object.metadata) !== revision) this.#apply(kind, revision, false);
      Object.assign(table, { history: [], compactedVersion: this.version });
    }
    this.isRestoring = false;
  }

  #apply(kind, revision, isRemoval) {
    const table = this.table(kind);
    const previous = table.get(revision.object.metadata)?.object;
    table.apply({ version: this.version, revision, previous, isRemoval });
    const next = isRemoval ? undefined : revision.object;
    for (const observer of this.observers) observer(kind, next, previous);
    for (const listener of table.listeners) listener(next, previous);
  }

  /** Writes these fields of the status, unless it has them already. */
  setStatus(kind, object, fields) {
    const next = withStatus(object, fields);
    return sameJson(next.status, object.status) ? object : this.commit(kind, next);
  }

  #withNewStatus(old, { metadata: { labels, annotations }, status }) {
    return { ...old, metadata: { ...old.metadata, labels, annotations }, status };
  }

  #withNewSpec(kind, old, given) {
    const { hasGeneration, whyNot } = KIND_RULES[kind.kind] ?? {};
    const { uid, resourceVersion, creationTimestamp, deletionTimestamp, deletionGracePeriodSeconds, generation } =
      old.metadata;
    const problem = whyFinalizersMayNotChange(given, old) ?? whyNot?.(given, old);
    if (problem) throw invalid(kind.kind, old.metadata.name, problem);
    const metadata = {
      ...given.metadata,
      uid,
      resourceVersion,
      creationTimestamp,
      deletionTimestamp,
      deletionGracePeriodSeconds,
      generation: hasGeneration && !sameJson(given.spec, old.spec) ? generation + 1 : generation,
      // Of these, Spillway reads only when a Secret's or ConfigMap's data last changed.
      managedFields:
        given.data && !sameJson(given.data, old.data) ? [{ time: this.clock.timestamp }] : old.metadata.managedFields,
    };
    return this.#admitted(
      kind,
      { ...given, apiVersion: old.apiVersion, kind: old.kind, metadata, status: old.status },
      old,
    );
  }

  #admitted(kind, object, old) {
    return this.admitters.reduce((admitted, admit) => admit(kind, admitted, old) ?? admitted, object);
  }

  #newUid() {
    return `${this.random.hex(8)}-0000-4000-8000-${this.random.hex(12)}`;
  }
}
