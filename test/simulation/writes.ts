/** The moments at which a crash can meet a write: before it lands, before its reply, and after its reply. */
export const CRASH_POINTS = ['before-write', 'before-reply', 'after-reply'];

/** Sees every write that a replica sends, apart from those to Leases. */
export class Writes {
  /** Each is `{ atMs, replica, cluster, method, plural, namespace, name, subresource, isDryRun, code }`. */
  all = [];
  last;
  #world;
  #isKept;
  #crash;

  constructor(world, isKept) {
    this.#world = world;
    this.#isKept = isKept;
    for (const { name, link } of world.clusters) link.onWrite = (...request) => this.#sent(name, ...request);
  }

  /** The writes that `crashLeaderAt` counts, which are all but events. */
  get counted() {
    return this.all.filter(({ plural }) => plural !== 'events');
  }

  clear() {
    this.all = [];
  }

  /** Crashes the leader at its nth write from now, counting from 1. The options are those of `crashLeader`. */
  crashLeaderAt(nth, point = 'before-reply', options = {}) {
    this.#crash = { left: nth, point, options };
  }

  /** Whether a crash that was asked for has yet to happen. */
  get isCrashDue() {
    return this.#crash !== undefined;
  }

  cancelCrash() {
    this.#crash = undefined;
  }

  #sent(cluster, process, { method }, { plural, namespace, name, subresource, query }) {
    if (plural === 'leases') return undefined;
    const atMs = this.#world.clock.nowMs;
    const write = (this.last = {
      atMs,
      replica: process.name,
      cluster,
      method,
      plural,
      namespace,
      name,
      subresource,
      isDryRun: !!query.dryRun,
    });
    if (this.#isKept) this.all.push(write);
    const fate = this.#isKept ? { onServed: ({ code }) => (write.code = code) } : undefined;
    // Any replica may record an event, and label a namespace while it admits a policy.
    if (plural === 'events' || (cluster === 'home' && isOfWebhooks(write) && this.#world.replicas.leader !== process))
      return fate;
    if (process.state === 'ended') return { isLost: true };
    this.#checkTerm(process, write);
    return this.#crash && --this.#crash.left === 0 ? { ...fate, ...this.#crashing(process) } : fate;
  }

  #checkTerm(process, { atMs, cluster, method, plural, name = '', subresource = '' }) {
    const holder = this.#world.replicas.leaseHolder;
    if (holder === process.name) return;
    const message = `${process.name} sent ${method} ${plural}/${name}/${subresource} to ${cluster} while ${holder ?? 'nobody'} held the Lease`;
    this.#world.violate(
      atMs === process.thawedMs ? 'write-on-waking' : 'write-after-term',
      message,
      name ? [name] : [],
    );
  }

  #crashing(process) {
    const { point, options } = this.#crash;
    const crash = () => this.#world.crashLeader(options, process);
    this.#crash = undefined;
    // The replica still handles the reply, and what it sends in that same turn may land.
    if (point === 'after-reply') return { onReply: () => this.#world.clock.after(0, crash) };
    crash();
    return { isLost: point === 'before-write' };
  }
}

/** Any replica's webhook labels a namespace, and stores the policy that a new pod's namespace inherits. */
function isOfWebhooks({ method, plural }) {
  return plural === 'namespaces' || (plural === 'namespaceoffloadings' && method === 'POST');
}
