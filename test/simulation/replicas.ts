import { setMaxListeners } from 'node:events';
import * as names from '../../src/api/names.ts';
import { buildReplica } from '../../src/app/replica.ts';
import { isApiFailure } from '../../src/kube/errors.ts';
import { Leases } from '../../src/kube/kinds.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { Link } from './api-server/link.ts';
import { Process } from './process.ts';

export const urlOf = (name) => `https://${name}.invalid`;
const LEASE = { namespace: names.DEFAULT_NAMESPACE, name: names.LEADER_LEASE };
const EXTENDER_TIMEOUT_MS = 10_000;

/** Spillway's processes. This is the only file that touches one, and it uses only what `buildReplica` offers. */
export class Replicas {
  /** The processes that have not ended. Each has `metrics`, and `replica` once it has started. */
  processes = [];
  /** The most that a computation seems to take between two readings of a stopwatch. */
  slownessMs = 0;
  #world;
  #options;
  #links = new Map();
  #started = 0;

  constructor(world, { oneScheduler }) {
    this.#world = world;
    this.#options = {
      namespace: names.DEFAULT_NAMESPACE,
      schedulerName: oneScheduler ? '' : names.REMOTE_PROFILE,
      leaseDuration: 15_000,
      relayImage: 'spillway',
      clusterDomain: 'cluster.local',
      shutdownDelay: 0,
    };
  }

  /** The identity in the leader's Lease, which may be that of a process that has crashed. */
  get leaseHolder() {
    return this.#world.home.server.get(Leases, LEASE)?.spec.holderIdentity;
  }

  get leader() {
    return this.processes.find(({ name }) => name === this.leaseHolder);
  }

  /** A restarted container has its old name, and so need not wait for its own Lease to expire. */
  start(name = `replica-${++this.#started}`) {
    const { clock, random } = this.#world;
    const process = new Process(name, clock, random.fork());
    Object.assign(process, { metrics: new Metrics(), stopping: new AbortController(), slownessMs: this.slownessMs });
    this.processes.push(process);
    this.#run(process)
      .catch((error) => this.#world.reportError(`${name} ended`, error))
      .finally(() => this.crash(process));
    return process;
  }

  crash(process) {
    process.end();
    this.processes = this.processes.filter((each) => each !== process);
  }

  /** Sends SIGTERM: the replica hands its Lease over, and ends. */
  stop(process) {
    process.receive(0, () => process.stopping.abort());
  }

  /** Runs the handler in any ready replica, as a call to Spillway's Service does. */
  call(handle, timeoutMs) {
    const { clock, random, home } = this.#world;
    const ready = this.processes.filter(({ replica, stopping }) => replica && !stopping.signal.aborted);
    const process = home.link.outage ? undefined : random.pick(ready);
    return new Promise((resolve, reject) => {
      if (!process) return void clock.after(1, () => reject(new Error('connection refused')));
      const timeout = clock.after(timeoutMs, () => reject(new Error('context deadline exceeded')));
      const answering = (settle) => (outcome) => {
        clock.cancel(timeout);
        settle(outcome);
      };
      const fail = (error) => {
        if (!isApiFailure(error)) this.#world.reportError(`a request to ${process.name} failed`, error);
        reject(error);
      };
      process.receive(
        random.between(1, 3),
        () => void handle(process.replica).then(answering(resolve), answering(fail)),
      );
    });
  }

  /** kube-scheduler's calls about one pod. It asks for scores only if there is a choice. */
  askExtender = (stored, nodeNames) =>
    this.call(async ({ verbs }) => {
      const pod = JSON.parse(JSON.stringify(stored));
      const refusals = await verbs.filter({ pod, names: nodeNames });
      const passed = nodeNames.filter((name) => !refusals.has(name));
      return { refusals, scores: passed.length > 1 ? await verbs.prioritize({ pod, names: passed }) : undefined };
    }, EXTENDER_TIMEOUT_MS);

  async #run(process) {
    const everything = new AbortController();
    const { stopping, metrics, name } = process;
    setMaxListeners(0, everything.signal, stopping.signal);
    const surroundings = {
      access: { cluster: { server: urlOf('home') }, user: {} },
      clock: process,
      connect: (access) => this.#linkTo(new URL(access.cluster.server).hostname.split('.')[0]).connect(process, access),
      metrics,
      log: this.#loggerFor(name, {}),
      credential: () => ({ ca: 'simulated', token: 'simulated' }),
      report() {},
    };
    process.replica = await buildReplica(surroundings, this.#options, stopping.signal, everything.signal);
    await process.replica?.run(name, urlOf(name)).ended;
  }

  #linkTo(name) {
    const { clock, random, clusters } = this.#world;
    const cluster = clusters.find((each) => each.name === name);
    if (cluster) return cluster.link;
    if (!this.#links.has(name))
      this.#links.set(name, new Link(clock, random, (request) => this.#answerForwarded(name, request)));
    return this.#links.get(name);
  }

  /** A frozen replica gives no answer, so the request times out. */
  #answerForwarded(name, { path, body }) {
    const process = this.processes.find((each) => each.name === name);
    if (process?.state === 'frozen') return undefined;
    const answer = process?.replica?.scheduler()?.[path.split('/').at(-1)](JSON.parse(body));
    if (!answer) return { code: 503, text: '{"message":"this replica does not lead"}' };
    const replyOf = (body) => ({ code: 200, text: JSON.stringify(body) });
    return answer instanceof Promise ? answer.then(replyOf) : replyOf(answer);
  }

  #loggerFor(replica, context) {
    const at = (level) => (first, second) => {
      const [fields, message] = typeof first === 'string' ? [{}, first] : [first, second];
      this.#world.log.push({ atMs: this.#world.clock.nowMs, replica, level, message, ...context, ...fields });
      if (level === 'error') this.#world.reportError(`${message} in ${fields.part ?? replica}`, fields.err);
    };
    const child = (more) => this.#loggerFor(replica, { ...context, ...more });
    return { debug() {}, info: at('info'), warn: at('warn'), error: at('error'), child };
  }
}
