import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { DEFAULT_NAMESPACE, SCHEDULER_NAME } from '../../src/api/names.ts';
import { systemClock } from '../../src/kube/clock.ts';
import { Leases, Pods } from '../../src/kube/kinds.ts';
import { pause } from '../../src/kube/pause.ts';
import { partName } from '../../src/lab/site.ts';
import type { Dice } from '../support/dice.ts';
import { eventually } from '../support/waiting.ts';
import { PATIENCE, REMOTES, REPLICAS, type Stage } from './stage.ts';
import { hasEnded, type Life, type Witness } from './witness.ts';

const DELETIONS = 6;

async function whileStopped(pids: number[], meanwhile: () => Promise<unknown>): Promise<void> {
  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  try {
    await meanwhile();
  } finally {
    for (const pid of pids) process.kill(pid, 'SIGCONT');
  }
}

/** Each fault resolves once it is over. */
export class Faults {
  /** The UIDs of home pods that had a copy deleted. */
  readonly disturbed = new Set<string>();

  readonly #stage: Stage;
  readonly #witness: Witness;

  constructor(stage: Stage, witness: Witness) {
    this.#stage = stage;
    this.#witness = witness;
  }

  /** Rounds of overlapping faults, which together hold every kind. All dice are cast here, so timing changes none. */
  rounds(dice: Dice): { name: string; strike: () => Promise<unknown> }[] {
    const delay = (leastMs: number, mostMs: number) => {
      const ms = leastMs + dice.below(mostMs - leastMs);
      return () => pause(systemClock, ms);
    };
    const [frozen, restarted] = [dice.pick(REMOTES), dice.pick(REMOTES)];
    const [remoteFreeze, homeFreeze, oversleep] = [delay(1000, 5000), delay(1000, 4000), delay(300, 1500)];
    const [beforeFreeze, beforeHome, beforeRemote, beforeKill] = dice.several(4, 4, () => delay(0, 1000));
    const graces = dice.several(DELETIONS, DELETIONS, () => dice.pick([0, 30]));
    const rounds = {
      crash: () => this.#crashUnseen(),
      pause: () =>
        Promise.all([
          this.#pauseLeader(oversleep).then(() => this.#freeze('home', homeFreeze)),
          beforeFreeze!().then(() => this.#freeze(frozen, remoteFreeze)),
          this.#deleteRunning(graces),
        ]),
      restart: async () => {
        const leader = await this.#stage.leader();
        await Promise.all([
          beforeHome!().then(() => this.#restart('home')),
          beforeRemote!().then(() => this.#restart(restarted)),
          beforeKill!().then(() => this.#stage.kill(leader)),
        ]);
      },
    };
    return Object.entries(rounds)
      .map(([name, strike]) => ({ name, strike, place: dice.below(1000) }))
      .toSorted((a, b) => a.place - b.place);
  }

  async #delete(copy: Life, graceSeconds: number): Promise<void> {
    this.disturbed.add(copy.homeUid!);
    await eventually(() => this.#stage.lab.clusters[copy.cluster]!.client.delete(Pods, copy, graceSeconds), PATIENCE);
  }

  /** A copy may finish before its deletion arrives, so this goes on until each has hit, or no pod is left to hit. */
  async #deleteRunning(graces: number[]): Promise<void> {
    const isTarget = ({ phase, homeUid, isGone }: Life) =>
      phase === 'Running' && !isGone && !this.disturbed.has(homeUid!);
    const deadlineMs = Date.now() + PATIENCE.timeoutMs;
    const hasWork = () => Date.now() < deadlineMs && !this.#witness.homePods.every(hasEnded);
    const hitOne = async (graceSeconds: number) => {
      while (hasWork()) {
        const copy = this.#witness.copies.findLast(isTarget);
        if (copy) await this.#delete(copy, graceSeconds);
        await pause(systemClock, 200);
        if (copy?.wasInterrupted) return;
      }
    };
    await Promise.all(graces.map(hitOne));
  }

  /** The hardest case: the newest copies get time to start, then vanish, and no replica lives to remember them. */
  async #crashUnseen(): Promise<void> {
    const pids = REPLICAS.map((replica) => this.#stage.pidOf(replica));
    for (const pid of pids) process.kill(pid, 'SIGSTOP');
    try {
      const newest = this.#witness.copies.slice(-DELETIONS);
      const isSettled = (copy: Life) => copy.isGated || copy.hasStarted || copy.isGone;
      await eventually(
        () => expect(newest.every(isSettled), 'the newest copies are scheduled').to.equal(true),
        PATIENCE,
      );
      await Promise.all(newest.map((copy) => this.#delete(copy, 0)));
    } finally {
      await Promise.all(REPLICAS.map((replica) => this.#stage.kill(replica)));
    }
  }

  async #pauseLeader(oversleep: () => Promise<void>): Promise<void> {
    const leader = await this.#stage.leader();
    await whileStopped([this.#stage.pidOf(leader)], async () => {
      await eventually(async () => expect(await this.#stage.leader(), 'the leader').not.to.equal(leader), PATIENCE);
      await oversleep();
    });
  }

  #apiServerPid(cluster: string): number {
    return this.#stage.lab.info().clusters[cluster]!.apiServerPid!;
  }

  #freeze(cluster: string, meanwhile: () => Promise<void>): Promise<void> {
    return whileStopped([this.#apiServerPid(cluster)], meanwhile);
  }

  /** The new server knows no history, so this also expires the watches. */
  async #restart(cluster: string): Promise<void> {
    const pid = this.#apiServerPid(cluster);
    const { lab } = this.#stage;
    const pidOf = (part: string) => lab.info().pids[part]!;
    // The Job controller's watches would come back one by one. If it saw new pods beside old Jobs, it would make pods
    // for indexes that have ended, and a Job with an index that has both failed and succeeded never ends.
    process.kill(pidOf(partName(cluster, 'kube-controller-manager')), 'SIGSTOP');
    process.kill(pid, 'SIGKILL');
    await eventually(async () => {
      expect(this.#apiServerPid(cluster)).not.to.equal(pid);
      await text(await lab.clusters[cluster]!.client.open({ path: '/readyz' }));
    }, PATIENCE);
    // The watches of controllers and schedulers back off for longer after each such restart, until they are blind for minutes.
    const kill = (part: string) => process.kill(pidOf(part), 'SIGKILL');
    for (const program of ['kube-controller-manager', 'kube-scheduler']) kill(partName(cluster, program));
    if (cluster !== 'home') return;
    kill(SCHEDULER_NAME);
    // Its successor would otherwise wait 15 s for the Lease to run out.
    const lease = { namespace: DEFAULT_NAMESPACE, name: SCHEDULER_NAME };
    await eventually(() => lab.home.client.delete(Leases, lease), PATIENCE);
  }
}
