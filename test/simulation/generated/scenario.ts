import { createHash } from 'node:crypto';
import { HOME_LABEL } from '../../../src/api/names.ts';
import { Claims, EndpointSlices, Pods, ResourceClaims } from '../../../src/kube/kinds.ts';
import {
  gangKeyOf,
  groupKeyOf,
  homeUidOf,
  isPreempted,
  isTrue,
  nominatedOn,
  remoteOf,
  requiredTopologyOf,
} from '../pods.ts';
import { Random } from '../random.ts';
import { isRelay } from '../stand-ins/gateways.ts';
import { hasEnded } from '../stand-ins/jobs.ts';
import { aClusterOffloading, createNamespace, watchSharedBudgets } from '../teams.ts';
import { startWorld, World } from '../world.ts';
import { FAULTS } from './faults.ts';
import { aFleet, aTeamSpec } from './fleet.ts';
import { besiege, TRICKS } from './hostile-tenant.ts';
import { SQUEEZES } from './squeezes.ts';
import { batchJob, WORKLOADS } from './workloads.ts';

const TICK_MS = 1000;
const LONGEST_LIFE_MS = 60_000;
const MOST_BATCH_JOBS = 6;
/** A queue that only grows costs much time, and shows nothing new. */
const LONGEST_BACKLOG = 20;

/** What one seed does to its world. Each seed uses only some kinds of workload and fault, so that rare pairs meet often. */
class Scenario {
  #names = 0;
  #undos = new Set();
  #batch = [];
  #isOver = false;

  constructor(world, random, hasBatch) {
    Object.assign(this, { world, random, namespaces: [...world.offloaded] });
    const some = (all, share) => Object.entries(all).filter(() => random.chance(share));
    this.workloads = some(WORKLOADS, random.pick([0.25, 0.5, 0.9]));
    this.faults = some(FAULTS, random.pick([0.1, 0.4, 0.8]));
    this.batchJobs = hasBatch ? random.between(2, 5) : 0;
    for (const cluster of world.clusters) {
      cluster.rest.shufflesLists = random.chance(0.5);
      cluster.rest.longestPage = random.pick([20, Infinity]);
      cluster.kubelets.longestCleanupMs = random.pick([100, 100, 10_000]);
    }
  }

  /** No such name is the beginning of another, so a trace can find an object's pods by it. */
  newName(word) {
    return `${word}${++this.#names}x`;
  }

  /** With that probability, runs the task within a minute, unless the busy phase is over by then. */
  perhapsLater(probability, task) {
    if (this.random.chance(probability))
      this.world.clock.after(this.random.between(2000, LONGEST_LIFE_MS), () => this.#isOver || task());
  }

  /** Runs the task after a while, and at the latest when the busy phase ends. */
  undoWithin(longestMs, task) {
    const undo = () => this.#undos.delete(undo) && task();
    this.#undos.add(undo);
    this.world.clock.after(this.random.between(1000, longestMs), undo);
  }

  async play(durationMs) {
    const { world, random } = this;
    const tick = () => {
      if (this.#isOver) return;
      world.clock.after(random.between(TICK_MS / 2, (TICK_MS * 3) / 2), tick);
      this.#topUpBatch();
      if (this.workloads.length > 0 && random.chance(0.35)) this.#addWorkload();
      if (this.faults.length > 0 && random.chance(0.15)) random.pick(this.faults)[1](this);
    };
    tick();
    await world.advance(durationMs);
    this.#isOver = true;
    world.writes.cancelCrash();
    for (const undo of this.#undos) undo();
  }

  /**
   * Once all is calm, ordinary pods take whatever room is free, which shows up room that is held for nobody.
   * Then a few more workloads arrive at the full remotes, with no fault to excuse what Spillway does.
   */
  async crowd() {
    const { world, random } = this;
    WORKLOADS['Deployments that fill the remotes'](this, this.idFor('filler'));
    await world.advance('25s');
    if (random.chance(0.5)) WORKLOADS["a remote's own tenant"](this, this.idFor('tenant'));
    await world.advance('1s');
    WORKLOADS['urgent pod'](this, this.idFor('urgent'));
    if (this.workloads.length > 0) this.#addWorkload();
    await world.advance('1s');
  }

  async squeeze() {
    const [name, play] = this.random.pick(Object.entries(SQUEEZES));
    this.world.count(`squeeze: ${name}`);
    await play(this);
    await this.world.advance('30s');
    for (const undo of this.#undos) undo();
  }

  async siege() {
    const tricks = this.random.shuffled(Object.keys(TRICKS)).slice(0, this.random.between(1, 3));
    for (const trick of tricks) this.world.count(`hostile tenant: ${trick}`);
    await besiege(this.world, tricks, { hasBudgets: this.random.chance(0.5) });
  }

  idFor(word) {
    return { name: this.newName(word), namespace: this.random.pick(this.namespaces) };
  }

  #topUpBatch() {
    const present = this.#batch.map((job) => this.world.home.get(job));
    this.#batch = present.filter((job) => job && !hasEnded(job));
    const namespacesInUse = new Set(this.#batch.map(({ metadata }) => metadata.namespace));
    const isWanted =
      this.#batch.length < this.batchJobs || (namespacesInUse.size === 1 && this.#batch.length < MOST_BATCH_JOBS);
    if (isWanted) this.#batch.push(batchJob(this, this.idFor('batch')));
  }

  #addWorkload() {
    const waiting = this.world.home
      .pods()
      .filter(({ metadata, spec }) => !spec.nodeName && !metadata.name.startsWith('batch'));
    if (waiting.length > LONGEST_BACKLOG) return;
    const [kind, create] = this.random.pick(this.workloads);
    this.world.count(`workload: ${kind}`);
    create(this, this.idFor(kind.split(' ').at(-1).toLowerCase()));
  }
}

/** Gives two more namespaces their policy through a ClusterOffloading. */
async function addTeam(world, random) {
  const members = ['ci-1', 'ci-2'];
  watchSharedBudgets(world);
  world.home.create(aClusterOffloading('ci', aTeamSpec(random)));
  for (const name of members) createNamespace(world, name, { team: 'ci' });
  await world.until(() => members.every((name) => world.policyOf(name)?.status));
  world.count('install: a ClusterOffloading');
}

/** Counts what Spillway has really done, as the API servers show it. */
function countFeatures(world) {
  world.count('pods', 0);
  const count = (name) => world.count(`feature: ${name}`);
  world.home.server.on(Pods, (pod, previous) => {
    if (!previous) return world.count('pods');
    if (!pod) return undefined;
    if (pod.spec.nodeName && !previous.spec.nodeName)
      count(
        `${gangKeyOf(pod) ? 'gang member' : groupKeyOf(pod) ? 'group member' : 'pod'} bound ${remoteOf(pod) ? 'to a remote' : 'at home'}`,
      );
    if (remoteOf(pod) && !previous.spec.nodeName && requiredTopologyOf(pod)) count('gang member sent to one rack');
    if (nominatedOn(pod) && !nominatedOn(previous))
      count(pod.spec.resourceClaims ? 'nomination of a pod with devices' : 'nomination');
    if (isTrue(pod, 'DisruptionTarget') && !isTrue(previous, 'DisruptionTarget') && world.home.server.actor) {
      const { reason } = pod.status.conditions.find(({ type }) => type === 'DisruptionTarget');
      count(isPreempted(pod) ? 'pod preempted' : reason === 'EvictionByEvictionAPI' ? 'return or recall' : reason);
    }
    if (previous.spec.schedulingGates?.length && !pod.spec.schedulingGates?.length)
      count(`gate ${previous.spec.schedulingGates[0].name} lifted`);
    return undefined;
  });
  for (const { server } of world.remotes)
    server.on(Pods, (pod, previous) => !previous && isRelay(pod) && count('relay started'));
  world.home.server.on(EndpointSlices, (_, previous) => !previous && count('endpoint behind a tunnel'));
  for (const { server } of world.remotes)
    server.on(Claims, (claim, previous) => !previous && homeUidOf(claim) && count('volume provisioned'));
  for (const { name, server } of world.clusters) {
    server.on(ResourceClaims, (claim, previous) => {
      if (!claim?.status.allocation || previous?.status.allocation) return;
      if (name === 'home') count('devices allocated at home');
      else if (claim.metadata.labels?.[HOME_LABEL]) count('devices allocated on a remote');
    });
  }
}

function digestWrites(world) {
  const hash = createHash('sha256');
  for (const { name, server } of world.clusters) {
    server.observers.push((_, next, previous) =>
      hash.update(JSON.stringify([world.clock.nowMs, name, server.actor, next ?? previous.metadata.uid])),
    );
  }
  return hash;
}

/** Plays one seed to its end, whatever breaks on the way. With `isTraced`, the result has a digest of all writes. */
export async function runSeed(seed, { isTraced = false, busyMs } = {}) {
  const random = new Random(seed).fork();
  const { objects, options } = aFleet(random);
  if (seed % 7 === 0) options.rules.east.podsLingerMs = 20_000;
  for (const name of [[], ['east'], [], [], ['east', 'west']][seed % 5]) options.remotes[name].sharing = 'Fair';
  const world = new World(Object.keys(options.remotes), { ...options, seed, isTraced, keepsGoing: true });
  const hash = isTraced ? digestWrites(world) : undefined;
  world.replicas.slownessMs = random.pick([0, 0, 1, 8, 100]);
  world.count(`install: ${options.oneScheduler ? 'one scheduler' : 'two schedulers'}, replicas: ${options.replicas}`);
  if (options.remotes.east.sharing) world.count('install: Fair sharing');
  try {
    await startWorld(world, objects, options);
    if (seed % 4 === 1) await addTeam(world, random);
    countFeatures(world);
    // A stream of short pods would hide a missed wake-up, so every fourth seed has none.
    const scenario = new Scenario(world, random, seed % 4 !== 0);
    await scenario.play(busyMs ?? random.between(40_000, 120_000));
    await world.settle();
    await scenario.crowd();
    await world.settle();
    await scenario.squeeze();
    await world.settle();
    if (seed % 3 === 0) await scenario.siege();
    await world.cleanUp();
  } catch (error) {
    world.violate('run-failed', error.stack);
  }
  return { world, options, digest: hash?.digest('hex') };
}
