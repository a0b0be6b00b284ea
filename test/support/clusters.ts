// Home and its remotes as real caches that are fed by hand, for tests that need no API server.
import { setMaxListeners } from 'node:events';
import { unlessEmpty } from '../../src/api/equality.ts';
import { REMOTE_PROFILE } from '../../src/api/names.ts';
import { timestamp } from '../../src/api/objects.ts';
import { extenderSchedulersOf } from '../../src/app/options.ts';
import { HomeCache } from '../../src/cache/home-cache.ts';
import { createRemote } from '../../src/cache/remote.ts';
import { trackRemotes } from '../../src/cache/remotes.ts';
import { newNode } from '../../src/controllers/nodes/shape.ts';
import { ApiError } from '../../src/kube/errors.ts';
import { Scheduler } from '../../src/scheduler/scheduler.ts';
import { createLogger } from '../../src/telemetry/logger.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { copyOf } from '../../src/translation/copy.ts';
import { ownerLabels, remoteNamespaceName } from '../../src/translation/remote-namespace.ts';
import { recordedStatus } from '../../src/translation/status.ts';
import { admitNewPod } from '../../src/webhook/pods.ts';
import { aPod, aPolicy, aRemoteCluster } from './builders.ts';
import { aClock } from './clock.ts';
import { aNode, NOW, stored } from './objects.ts';

export const silent = createLogger('silent');
export const hasExtender = extenderSchedulersOf({ schedulerName: REMOTE_PROFILE });
const TWO_SCHEDULERS = { schedulerName: REMOTE_PROFILE, hasExtender };
/** The install in which home's own scheduler calls the extender. */
export const ONE_SCHEDULER = { schedulerName: undefined, hasExtender: extenderSchedulersOf({ schedulerName: '' }) };

/** Pods go by their names, which are also their UIDs. Unless a test says otherwise, they are in the namespace `team`. */
export class Clusters {
  readonly clock;
  /** Every unexpected error that a cache or the scheduler has reported. */
  readonly faults = [];
  readonly reportFault = (error, site) => this.faults.push({ error, ...site });
  readonly home = new HomeCache({ id: 'home', namespace: 'spillway', log: silent, reportFault: this.reportFault });
  readonly remotes = trackRemotes(this.home, (cluster) =>
    createRemote(cluster, { home: this.home, clock: this.clock, log: silent, reportFault: this.reportFault }),
  );
  install = TWO_SCHEDULERS;
  scheduler;
  #term;
  /** It rises with every write. */
  version = 0;

  /** The events that controllers have recorded. */
  readonly events = [];
  /** Whether a remote refuses the dry run of this copy or claim. */
  refuses = (_object) => false;

  constructor(clock = aClock()) {
    this.clock = clock;
  }

  /** What the leader's controllers need. Their writes to pods go straight into home's cache. */
  get parts() {
    const { home, remotes, scheduler, clock } = this;
    const { hasExtender } = this.install;
    const homeClient = {
      list: async () => [...home.podsByUid.values()],
      replace: async (_kind, pod) => this.edit(pod.metadata.name, pod),
      patch: async (_kind, { name }, { metadata, spec }) => {
        const affinity = spec.affinity && { affinity: { ...this.pod(name).spec.affinity, ...spec.affinity } };
        const annotations = metadata?.annotations && { annotations: metadata.annotations };
        const schedulingGates = unlessEmpty(spec.schedulingGates);
        return this.edit(name, { metadata: annotations, spec: { schedulingGates, ...affinity } });
      },
      delete: async (_kind, { name }) =>
        this.edit(name, { metadata: { deletionTimestamp: timestamp(clock.nowMs()), deletionGracePeriodSeconds: 0 } }),
      call: async ({ body }) => this.bind(body.metadata.name, this.home.remoteOf(body.target.name)),
    };
    const events = { record: (_kind, pod, notice) => this.events.push({ pod: pod.metadata.name, ...notice }) };
    const dryRun = async ({ body }) => {
      if (this.refuses(body)) throw new ApiError(403, { message: 'a webhook denies it' });
      return body;
    };
    const clientOf = () => ({ call: dryRun });
    return { home, homeClient, remotes, scheduler, clientOf, clock, events, metrics: new Metrics(), hasExtender };
  }

  /** Delivers the object to the informer as a watch would. */
  put(informer, object, type = 'MODIFIED') {
    const versioned = stored({ ...object, metadata: { ...object.metadata, resourceVersion: String(++this.version) } });
    informer.receive({ type, object: versioned });
    return versioned;
  }

  remove(informer, object) {
    this.put(informer, object, 'DELETED');
  }

  cache(remote) {
    return this.remotes.get(remote).cache;
  }

  /** Adds or changes a usable remote. Each of the nodes is given by its allocatable resources, and its labels if any. */
  setRemote(name, nodes = [], spec = {}) {
    const cluster = this.put(this.home.clusters, aRemoteCluster({ name, ...spec }));
    this.put(this.home.nodeRecords, newNode({ cluster, version: 'v1', now: NOW }));
    for (const [index, node] of nodes.entries()) this.addNode(name, `${name}-${index}`, node);
    for (const policy of this.home.policies.values()) this.#addNamespace(name, policy);
    this.remotes.get(name).connection.setHealth({});
  }

  addNode(cluster, name, { labels, ...allocatable } = {}) {
    this.put(
      cluster === 'home' ? this.home.nodeRecords : this.cache(cluster).nodes,
      aNode(name, { labels, allocatable }),
    );
  }

  setPolicy(spec = {}, namespace = 'team') {
    const policy = this.put(this.home.policies, aPolicy({ namespace, podOffloadingStrategy: 'Remote', ...spec }));
    for (const name of this.remotes.keys()) this.#addNamespace(name, policy);
  }

  /** Ends the leader's term if there is one, and builds a new scheduler from the caches alone. */
  elect() {
    this.resign();
    this.#term = new AbortController();
    setMaxListeners(0, this.#term.signal);
    const { home, remotes, clock, reportFault } = this;
    this.scheduler = new Scheduler({ home, remotes, clock, reportFault, hasExtender: this.install.hasExtender });
    void this.scheduler.start(this.#term.signal);
    clock.advance();
  }

  resign() {
    this.#term?.abort();
  }

  pod(name) {
    return this.home.podsByUid.get(name);
  }

  /** Creates the pod through the webhook, a millisecond after the last one. */
  create(name, options = {}, job?) {
    return this.store(this.admit(name, options, job));
  }

  /** Creates a pod that reaches the extender with no gate, as one does that got past the webhook. */
  createUngated(name, options = {}, job?) {
    const { metadata, spec } = this.admit(name, options, job);
    const annotations = job ? metadata.annotations : undefined;
    return this.store({ metadata: { ...metadata, annotations }, spec: { ...spec, schedulingGates: undefined } });
  }

  admit(name, options = {}, job?) {
    this.clock.advance('1ms');
    const given = aPod({ name, namespace: 'team', ...options });
    const settings = { ...this.install, nowMs: this.clock.nowMs(), job };
    return admitNewPod(given, this.home, {}, settings).pod;
  }

  store(pod) {
    const metadata = { ...pod.metadata, uid: pod.metadata.name, creationTimestamp: timestamp(this.clock.nowMs()) };
    return this.put(this.home.podRecords, { ...pod, metadata, status: { phase: 'Pending' } });
  }

  edit(name, { metadata, spec, status }) {
    const pod = this.pod(name);
    const edited = {
      metadata: { ...pod.metadata, ...metadata },
      spec: { ...pod.spec, ...spec },
      status: { ...pod.status, ...status },
    };
    return this.put(this.home.podRecords, edited);
  }

  markUnschedulable(name, message = 'no node fits') {
    this.edit(name, { status: this.#scheduled(name, { status: 'False', reason: 'Unschedulable', message }) });
  }

  /** Asks as kube-scheduler would, and marks a pod that fits nowhere. */
  filter(name, hasRoomAtHome = false) {
    const answer = this.scheduler.filter({ pod: this.pod(name), remotes: [...this.remotes.keys()], hasRoomAtHome });
    if (answer.ranked.length === 0 && !hasRoomAtHome) this.markUnschedulable(name);
    return answer;
  }

  reservedOn(name) {
    this.clock.advance();
    return this.scheduler.reservations.get(name)?.cluster;
  }

  whyWaiting(name) {
    this.clock.advance();
    return this.scheduler.queue
      .refusalsOf(name)
      ?.map(({ remote, message }) => `${remote}: ${message}`)
      .join('; ');
  }

  bind(name, remote = this.reservedOn(name)) {
    const status = this.#scheduled(name, { status: 'True' });
    this.edit(name, { spec: { nodeName: `spillway-${remote}`, schedulingGates: undefined }, status });
  }

  /** Creates and records the copy of a bound pod, on its reserved node. Returns whether the scheduler allowed that. */
  send(name) {
    const pod = this.pod(name);
    const remote = this.remotes.get(this.home.remoteOf(pod.spec.nodeName));
    const { kind, eligibility, destination, nodeName } = this.scheduler.assignmentOf(pod, remote);
    if (kind !== 'send') return false;
    const { metadata, spec } = copyOf(eligibility.pod, destination);
    const copy = {
      metadata: { ...metadata, uid: `${name}-copy` },
      spec: { ...spec, nodeName, schedulingGates: undefined },
    };
    this.put(remote.cache.pods, { ...copy, status: { phase: 'Running' } });
    this.edit(name, { status: { ...recordedStatus(pod, copy, NOW), phase: 'Running' } });
    return true;
  }

  /** Takes a new pod all the way to a running copy. */
  run(name, options) {
    this.create(name, options);
    if (!this.reservedOn(name)) this.filter(name);
    this.bind(name);
    this.send(name);
  }

  copyOf(name) {
    return [...this.remotes.values()].flatMap(({ cache }) => cache.copies.of(name))[0];
  }

  /** Deletes the pod's copy if it has one, and then the pod. */
  delete(name) {
    const copy = this.copyOf(name);
    if (copy) this.remove(this.cache(copy.remote).pods, copy.pod);
    this.remove(this.home.podRecords, this.pod(name));
  }

  #scheduled(name, condition) {
    const others = this.pod(name).status.conditions?.filter(({ type }) => type !== 'PodScheduled') ?? [];
    return { conditions: [...others, { type: 'PodScheduled', ...condition }] };
  }

  #addNamespace(remote, policy) {
    const labels = ownerLabels('home', policy.metadata.namespace);
    this.put(this.cache(remote).namespaces, { metadata: { name: remoteNamespaceName(policy, 'home'), labels } });
  }
}

/** Clusters with a leader, these remotes, and a policy for the namespace `team`, which by default is `Remote`. */
export function aScheduler(remotes, policy = {}, install = TWO_SCHEDULERS) {
  const clusters = new Clusters();
  clusters.install = install;
  for (const [name, nodes] of Object.entries(remotes)) clusters.setRemote(name, nodes);
  clusters.setPolicy(policy);
  clusters.elect();
  return clusters;
}
