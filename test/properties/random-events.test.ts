import { expect } from 'chai';
import fc from 'fast-check';
import { HOME } from '../../src/api/names.ts';
import { Clusters } from '../support/clusters.ts';
import { SEEDED } from '../support/objects.ts';

const REMOTES = ['east', 'west'];
const NODE_CPUS = 4;
const BUDGETS = { team: 6, other: undefined, east: 7, west: undefined };

const cpusOf = ({ spec }) => Number(spec.containers[0].resources.requests.cpu);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const budgetOf = (name) => BUDGETS[name] && { cpu: String(BUDGETS[name]) };
const isGated = ({ spec }) => !!spec.schedulingGates?.length;

/** Plays kube-scheduler, the controllers and the remotes, one event at a time. */
class Game extends Clusters {
  /** The remotes' own pods. */
  readonly strangers = [];
  #count = 0;

  constructor() {
    super();
    for (const name of REMOTES)
      this.setRemote(name, [{ cpu: NODE_CPUS }, { cpu: NODE_CPUS }], { budget: budgetOf(name) });
    this.setPolicy({ budget: budgetOf('team') });
    this.setPolicy({ podOffloadingStrategy: 'LocalAndRemote' }, 'other');
    this.elect();
  }

  get pods() {
    return [...this.home.podsByUid.values()];
  }

  get reservations() {
    return [...this.scheduler.reservations.entries()].filter(([, { cluster }]) => cluster !== HOME);
  }

  /** Acts on one of the pods that the filter accepts, if there is any. */
  withPod(pick, accepts, act) {
    const pods = this.pods.filter(accepts);
    if (pods.length > 0) act(pods[pick % pods.length].metadata.name);
  }

  /** What the pods and reservations on the node request, added up without the scheduler's own totals. */
  cpusOn(remote, nodeName) {
    const copies = this.cache(remote)
      .copies.all()
      .map(({ pod }) => pod);
    const present = [...copies, ...this.strangers].filter(
      ({ spec, status }) => spec.nodeName === nodeName && status?.phase !== 'Succeeded',
    );
    const reserved = this.reservations.filter(([, { occupant }]) => occupant?.nodeName === nodeName);
    return sum([...present, ...reserved.map(([uid]) => this.pod(uid))].map(cpusOf));
  }

  play({ kind, pick, cpu, remote, namespace, priority }) {
    const isUnbound = ({ spec }) => !spec.nodeName;
    const isUp = (name) => !this.remotes.get(name).connection.unavailable;
    const remoteOf = ({ spec }) => this.home.remoteOf(spec.nodeName);
    const isUncopied = (pod) => !isUnbound(pod) && pod.status.phase === 'Pending' && isUp(remoteOf(pod));
    const isRunning = (pod) => pod.status.phase === 'Running' && isUp(remoteOf(pod));
    const events = {
      create: () => this.create(`pod-${this.#count++}`, { namespace, priority, cpu: String(cpu) }),
      filter: () =>
        this.withPod(
          pick,
          (pod) => isUnbound(pod) && !isGated(pod),
          (name) => this.filter(name),
        ),
      ungate: () => this.withPod(pick, isGated, (name) => this.edit(name, { spec: { schedulingGates: undefined } })),
      bind: () =>
        this.withPod(
          pick,
          (pod) => isUnbound(pod) && this.reservedOn(pod.metadata.uid),
          (name) => this.bind(name),
        ),
      bindUnasked: () => this.withPod(pick, isUnbound, (name) => this.bind(name, remote)),
      bindAtHome: () => this.withPod(pick, isUnbound, (name) => this.edit(name, { spec: { nodeName: 'home-1' } })),
      send: () => this.withPod(pick, isUncopied, (name) => this.send(name)),
      finish: () =>
        this.withPod(pick, isRunning, (name) => {
          const copy = this.copyOf(name);
          this.put(this.cache(copy.remote).pods, { ...copy.pod, status: { phase: 'Succeeded' } });
          this.edit(name, { status: { phase: 'Succeeded' } });
        }),
      delete: () =>
        this.withPod(
          pick,
          () => true,
          (name) => this.delete(name),
        ),
      strangerArrives: () => {
        const nodeName = `${remote}-${pick % 2}`;
        if (this.cpusOn(remote, nodeName) + cpu > NODE_CPUS) return;
        const containers = [{ name: 'main', resources: { requests: { cpu: String(cpu) } } }];
        const metadata = { namespace: remote, name: `stranger-${this.#count++}` };
        this.strangers.push(this.put(this.cache(remote).pods, { metadata, spec: { nodeName, containers } }));
      },
      strangerLeaves: () => {
        for (const pod of this.strangers.splice(0, 1)) this.remove(this.cache(pod.metadata.namespace).pods, pod);
      },
      nodeJoins: () => this.addNode(remote, `${remote}-new`, { cpu: NODE_CPUS }),
      toggleOutage: () =>
        this.remotes.get(remote).connection.setHealth(isUp(remote) ? { unavailable: 'it is down' } : {}),
      wait: () => this.clock.advance(`${pick % 40}s`),
      elect: () => this.elect(),
    };
    events[kind]();
  }

  /** Lets every pod that can run do so. */
  settle() {
    for (const name of REMOTES) this.remotes.get(name).connection.setHealth({});
    for (let isBusy = true; isBusy;) {
      isBusy = false;
      for (const {
        metadata: { uid },
        spec,
        status,
      } of this.pods) {
        // kube-scheduler's next attempt ends a pod's back-off.
        if (!spec.nodeName && !isGated(this.pod(uid)) && !this.scheduler.queue.has(uid) && !this.reservedOn(uid))
          this.filter(uid);
        this.scheduler.catchUp();
        // Home has no room, so a pod that the leader leaves to home's scheduler comes back unschedulable.
        if (this.scheduler.queue.releasedToHome.get(uid)) this.edit(uid, { spec: { schedulingGates: undefined } });
        if (!spec.nodeName && !isGated(this.pod(uid))) this.markUnschedulable(uid);
        if (status.phase !== 'Pending' || !this.reservedOn(uid)) continue;
        if (!spec.nodeName) this.bind(uid);
        isBusy = this.send(uid) || isBusy;
      }
    }
  }

  state() {
    this.clock.advance();
    const { reservations, queue } = this.scheduler;
    const cpuIn = (amounts) => amounts?.get('cpu') ?? 0n;
    return {
      reservations: Object.fromEntries(
        this.reservations.map(([uid, { cluster, phase, requests }]) => [uid, [cluster, phase, requests]]),
      ),
      waiting: this.pods.map(({ metadata }) => metadata.uid).filter((uid) => queue.has(uid)),
      used: [
        ...REMOTES.map((name) => reservations.usedOn(name)),
        ...['team', 'other'].map((name) => reservations.usedBy(name)),
      ].map(cpuIn),
      free: REMOTES.flatMap((name) => [...this.cache(name).inventory.nodes.values()].map(({ free }) => cpuIn(free))),
    };
  }

  expectNothingPromisedTwice() {
    for (const remote of REMOTES) {
      for (const { name, free } of this.cache(remote).inventory.nodes.values()) {
        expect(this.cpusOn(remote, name), `CPUs on ${name}`).to.be.at.most(NODE_CPUS);
        expect(Number(free.get('cpu')) / 1000, `free CPUs on ${name}`).to.equal(NODE_CPUS - this.cpusOn(remote, name));
      }
    }
    // A pod that was bound unasked during an outage is charged, but has been promised nothing.
    const promised = this.pods.filter(({ metadata: { uid }, status }) => {
      const state = this.scheduler.reservations.get(uid)?.phase;
      return status.phase === 'Running' || state === 'assumed' || state === 'confirmed';
    });
    const onEast = ({ metadata }) => this.scheduler.reservations.get(metadata.uid).cluster === 'east';
    expect(sum(promised.filter(({ metadata }) => metadata.namespace === 'team').map(cpusOf))).to.be.at.most(
      BUDGETS.team,
    );
    expect(sum(promised.filter(onEast).map(cpusOf))).to.be.at.most(BUDGETS.east);
    expect(this.faults).to.deep.equal([]);
  }
}

const WEIGHTS = {
  create: 8,
  filter: 4,
  ungate: 1,
  bind: 4,
  bindUnasked: 1,
  bindAtHome: 1,
  send: 4,
  finish: 2,
  delete: 2,
};
const RARE = ['strangerArrives', 'strangerLeaves', 'nodeJoins', 'toggleOutage', 'wait', 'elect'];
const event = fc.record({
  kind: fc.constantFrom(...Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array(weight).fill(kind)), ...RARE),
  pick: fc.nat(1000),
  cpu: fc.integer({ min: 1, max: 4 }),
  remote: fc.constantFrom(...REMOTES),
  namespace: fc.constantFrom('team', 'other'),
  priority: fc.constantFrom(0, 0, 9),
});

describe('the queue and the reservations, driven by random events,', () => {
  it('never promise room twice, equal the state that a new leader builds, and leak nothing', () => {
    const seen = { running: 0, waiting: 0 };
    const property = fc.property(fc.array(event, { maxLength: 70, size: 'max' }), (events) => {
      const game = new Game();
      for (const each of events) {
        game.play(each);
        game.expectNothingPromisedTwice();
      }
      game.settle();
      game.expectNothingPromisedTwice();
      const state = game.state();
      seen.running += Object.keys(state.reservations).length;
      seen.waiting += state.waiting.length;

      // The old leader's state is checked for leaks too, since a new leader would start without them.
      const unfinished = game.pods
        .filter(({ status }) => status.phase !== 'Succeeded')
        .map(({ metadata }) => metadata.uid);
      expect([...Object.keys(state.reservations), ...state.waiting]).to.have.members(unfinished);
      game.elect();
      expect(game.state()).to.deep.equal(state);

      for (const { metadata } of game.pods) game.delete(metadata.name);
      expect(game.state()).to.deep.include({ reservations: {}, waiting: [], used: [0n, 0n, 0n, 0n] });
      expect(game.scheduler.queue.shapeCount()).to.equal(0);
      game.expectNothingPromisedTwice();
    });
    fc.assert(property, { ...SEEDED, numRuns: 100 });
    expect(Math.min(seen.running, seen.waiting), 'pods that ran, and pods that waited').to.be.above(100);
  });
});
