import { pickKeys } from '../../src/api/equality.ts';
import * as names from '../../src/api/names.ts';
import { isFinished } from '../../src/api/objects.ts';
import { remoteClusterSpec } from '../../src/api/remote-cluster.ts';
import { Namespaces, Pods, Policies, RemoteClusters } from '../../src/kube/kinds.ts';
import { NAMESPACE, toMs } from './builders.ts';
import { Cluster } from './cluster.ts';
import { Grouping } from './grouping.ts';
import { aPolicy, CHART_OBJECTS, objectsForRemote } from './install.ts';
import { watchDevices } from './invariants/devices.ts';
import { awaitNothingLeft } from './invariants/leftovers.ts';
import { awaitSettled } from './invariants/liveness.ts';
import { watchNeeds } from './invariants/needs.ts';
import { watchPreemptions } from './invariants/preemption.ts';
import { watchSafety } from './invariants/safety.ts';
import { watchTopology } from './invariants/topology.ts';
import { watchTunnels } from './invariants/tunnels.ts';
import { samplesIn } from './metrics-text.ts';
import { gangKeyOf, groupKeyOf, homeUidOf, isPreempted, isTrue, remoteOf } from './pods.ts';
import { Random } from './random.ts';
import { Replicas } from './replicas.ts';
import { Account } from './stand-ins/account.ts';
import { Gateway } from './stand-ins/gateways.ts';
import { runRemoteAdmission } from './stand-ins/remote-admission.ts';
import { Scheduler } from './stand-ins/scheduler.ts';
import { callingWebhooks } from './stand-ins/webhooks.ts';
import { formatTime, Trace } from './trace.ts';
import { VirtualClock } from './virtual-clock.ts';
import { Writes } from './writes.ts';

/** Home, its remotes and Spillway's replicas, on one virtual clock. Each cluster is a property, as in `world.east`. */
export class World {
  clock = new VirtualClock();
  /** Each is `{ name, message, subjects, atMs }`. The subjects are the names of the objects concerned. */
  violations = [];
  /** The complaints that have become violations. Nobody waits for them a second time. */
  reported = new Set();
  /** The home pods that Spillway has preempted or evicted, as they were at that moment. */
  evictions = [];
  /** What the replicas have logged. */
  log = [];
  /** How often each feature and each fault has really happened. */
  counts = {};
  #options;

  constructor(remoteNames, options) {
    const { seed = 1, oneScheduler, rules, isTraced = true } = (this.#options = options);
    this.random = new Random(seed);
    this.trace = isTraced ? new Trace(this.clock) : undefined;
    this.clock.onError = (error) => this.reportError('a timer threw', error);
    this.clusters = ['home', ...remoteNames].map(
      (name) => (this[name] = new Cluster(name, this.clock, this.random.fork(), rules?.[name])),
    );
    this.remotes = this.clusters.slice(1);
    this.replicas = new Replicas(this, options);
    this.writes = new Writes(this, isTraced);

    const { home, replicas } = this;
    home.webhooks = callingWebhooks(home.server, replicas, !oneScheduler);
    home.schedulers = oneScheduler
      ? [new Scheduler(home, names.DEFAULT_SCHEDULER, replicas.askExtender)]
      : [new Scheduler(home, names.DEFAULT_SCHEDULER), new Scheduler(home, names.REMOTE_PROFILE, replicas.askExtender)];
    this.gateways = ['10.1.0.1', '10.1.0.2'].map((address) => new Gateway(this, address));
    this.homePods = new Grouping(home.server, Pods, (pod) => pod.metadata.uid);
    this.gangs = new Grouping(home.server, Pods, gangKeyOf);
    this.groups = new Grouping(home.server, Pods, groupKeyOf);
    for (const remote of this.remotes) {
      remote.schedulers = [new Scheduler(remote, names.DEFAULT_SCHEDULER)];
      remote.copies = new Grouping(remote.server, Pods, homeUidOf);
      runRemoteAdmission(remote);
      if (remote.rules.tokenLifetime) remote.account = new Account(home, remote, remote.rules.tokenLifetime);
    }
    for (const cluster of this.clusters) {
      this.trace?.follow(cluster);
      cluster.link.onFault = (name) => this.count(`network: ${name}`);
    }
    home.server.on(Pods, (pod, previous) => {
      const isMarked =
        pod && home.server.actor && isTrue(pod, 'DisruptionTarget') && !isTrue(previous, 'DisruptionTarget');
      if (
        isMarked &&
        (isPreempted(pod) || pod.status.conditions.some(({ reason }) => reason === 'EvictionByEvictionAPI'))
      )
        this.evictions.push(pod);
    });
    watchSafety(this);
    watchPreemptions(this);
    watchNeeds(this);
    watchTunnels(this);
    watchDevices(this);
    watchTopology(this);
  }

  /** Lets that much time pass, such as `'10m'`. It fails as soon as an invariant breaks. */
  async advance(duration) {
    await this.#run(toMs(duration));
  }

  /** Lets time pass until the condition holds, and returns its value. */
  async until(condition, within = '10m') {
    if (await this.#run(toMs(within), condition)) return condition();
    throw new Error(`this did not come true within ${within}: ${condition}`);
  }

  /** Creates a workload at home, and waits until all of its pods have started. */
  async run(workload) {
    const created = this.home.create(workload);
    const { replicas, parallelism, completions = 1 } = created.spec;
    const started = () => this.home.pods(created).filter((pod) => pod.status.phase === 'Running' || isFinished(pod));
    await this.until(() => started().length >= (replicas ?? Math.min(parallelism ?? 1, completions)));
    return created;
  }

  /** Waits until every pod that can end has ended, and checks that each pod that still waits is right to. */
  async settle() {
    await awaitSettled(this);
    this.#failOnViolation();
  }

  /** Deletes every offloaded namespace, and checks that nothing is left behind and that the writes stop. */
  async cleanUp() {
    await awaitNothingLeft(this);
    this.#failOnViolation();
  }

  /** Gives the namespace a policy, whose spec this is. */
  offload(namespace, spec) {
    this.offloaded.add(namespace);
    return this.home.create(aPolicy(namespace, spec));
  }

  /** Every namespace that has ever been given a policy. */
  offloaded = new Set();

  policyOf(namespace) {
    return this.home.server.get(Policies, { namespace, name: names.POLICY_NAME });
  }

  remoteCluster(name) {
    return this.home.server.get(RemoteClusters, { name });
  }

  /** The name of the cluster that a home pod is bound to, if it is bound. */
  clusterOf(pod) {
    const present = this.home.get(pod);
    return present?.spec.nodeName && (remoteOf(present) ?? 'home');
  }

  /** Ends a running pod's container with that code, wherever it runs. */
  exit(pod, exitCode = 0) {
    const present = this.home.get(pod);
    const cluster = this[this.clusterOf(pod)];
    const running = cluster === this.home ? present : cluster?.copies.first(present.metadata.uid);
    if (running?.status.phase === 'Running') cluster.kubelets.exit(running, exitCode);
  }

  /** A replica's metrics, as `{ name, labels, value }`. Names have no prefix. */
  async metrics(process = this.replicas.leader) {
    return samplesIn(await process.metrics.text());
  }

  /** The sum of the leader's series of that name that have these labels. */
  async metric(name, labels = {}) {
    const matches = (sample) =>
      sample.name === name && Object.entries(labels).every(([key, value]) => sample.labels[key] === value);
    return (await this.metrics()).filter(matches).reduce((total, { value }) => total + value, 0);
  }

  /** Kills the leader. It is restarted in place, or else replaced by a replica with another identity. */
  crashLeader({ downFor = '1s', keepsIdentity = false } = {}, leader = this.replicas.leader) {
    if (!leader || leader.state === 'ended') return;
    this.note('crash', leader.name);
    this.replicas.crash(leader);
    this.clock.after(toMs(downFor), () => this.replicas.start(keepsIdentity ? leader.name : undefined));
  }

  freezeLeader(duration = '30s') {
    const { leader } = this.replicas;
    if (leader?.state !== 'running') return;
    this.note('freeze', `${leader.name} for ${duration}`);
    leader.freeze();
    this.clock.after(toMs(duration), () => leader.thaw());
  }

  /** Replaces the leader gracefully, as a rollout does. */
  handOver() {
    const { leader } = this.replicas;
    if (leader?.state !== 'running' || leader.stopping.signal.aborted) return;
    this.note('hand-over', leader.name);
    this.replicas.start();
    this.replicas.stop(leader);
  }

  count(name, amount = 1) {
    this.counts[name] = (this.counts[name] ?? 0) + amount;
  }

  /** Counts a fault, and shows it in traces. */
  note(fault, detail = '') {
    this.count(`fault: ${fault}`);
    this.trace?.note(`${fault} ${detail}`);
  }

  violate(name, message, subjects = []) {
    this.violations.push({ name, message, subjects, atMs: this.clock.nowMs });
  }

  reportError(what, error) {
    this.violate('internal-error', `${what}: ${error?.stack ?? error}`);
  }

  describe({ name, message, subjects, atMs }) {
    return [`${name} at ${formatTime(atMs)}: ${message}`, this.trace?.about(subjects, atMs)].filter(Boolean).join('\n');
  }

  async #run(durationMs, condition) {
    const onRejection = (error) => this.reportError('a promise was rejected', error);
    const mustStop = () => !this.#options.keepsGoing && this.violations.length > 0;
    process.on('unhandledRejection', onRejection);
    try {
      const isMet = await this.clock.run(durationMs, () => mustStop() || condition?.());
      await new Promise((resolve) => setImmediate(resolve));
      this.#failOnViolation();
      return isMet;
    } finally {
      process.off('unhandledRejection', onRejection);
    }
  }

  #failOnViolation() {
    if (!this.#options.keepsGoing && this.violations.length > 0) throw new Error(this.describe(this.violations[0]));
  }
}

/** Installs Spillway in a new world, and waits until it can use every remote. */
export async function startWorld(world, objects, options) {
  const { replicas = 1, policy, policies = { [NAMESPACE]: policy }, remotes } = options;
  const remoteSpec = pickKeys(options, (key) => key in remoteClusterSpec.shape);
  for (const object of CHART_OBJECTS) world.home.create(object);
  for (const cluster of world.clusters) for (const object of objects[cluster.name] ?? []) cluster.create(object);
  for (const { name, account } of world.remotes) {
    for (const object of objectsForRemote(name, { ...remoteSpec, ...remotes?.[name] }, account?.firstToken))
      world.home.create(object);
  }
  for (let started = 0; started < replicas; started++) world.replicas.start();
  for (const [namespace, spec] of Object.entries(policies)) world.offload(namespace, spec);
  const isLabelled = (name) =>
    world.policyOf(name)?.status && world.home.server.get(Namespaces, { name }).metadata.labels[names.OFFLOADING_LABEL];
  await world.until(
    () =>
      world.remotes.every(({ name }) => isTrue(world.remoteCluster(name), 'Ready')) &&
      Object.keys(policies).every(isLabelled),
  );
  await world.advance('3s');
  world.idleTimers = Math.max(...world.replicas.processes.map(({ liveTimers }) => liveTimers));
  world.writes.clear();
  return world;
}

/**
 * A running world. `objects` lists what each cluster starts with, by its name; home has no nodes unless it is listed.
 *
 * - `policy` is the spec of the default namespace's policy. Or `policies` has one for each namespace, by name.
 * - `remotes` has fields of each RemoteCluster's spec, by name. Such a field among the options is for all.
 * - `rules` has each remote's `{ largestClaim, quota, refuses(pod), podsLingerMs }`, by name. With `tokenLifetime` among
 *   them, Spillway has a confined account there. `devicesApi`, which home takes too, is `absent` or `forbidden`.
 * - `replicas` is how many Spillway has, and with `oneScheduler` home's own scheduler calls the extender.
 * - `seed` chooses the delays.
 */
export function aWorld(objects, options = {}) {
  return startWorld(
    new World(
      Object.keys(objects).filter((name) => name !== 'home'),
      options,
    ),
    objects,
    options,
  );
}
