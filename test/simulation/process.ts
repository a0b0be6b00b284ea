/** One process's view of the virtual clock. It is the `Clock` of a replica, and it can be frozen or crashed. */
export class Process {
  /** It is `running`, `frozen` or `ended`. */
  state = 'running';
  liveTimers = 0;
  thawedMs = 0;
  /** The most by which one reading of a stopwatch exceeds the last. */
  slownessMs = 0;
  #clock;
  #random;
  #overdue = { timers: [], input: [] };
  #monotonicOriginMs;

  constructor(name, clock, random) {
    this.name = name;
    this.#clock = clock;
    this.#random = random;
    this.#monotonicOriginMs = clock.nowMs - 1000;
  }

  nowMs() {
    return this.#clock.nowMs;
  }

  monotonicMs() {
    return this.#clock.nowMs - this.#monotonicOriginMs;
  }

  after(delayMs, task) {
    let isLive = true;
    const retire = () => {
      if (isLive) this.liveTimers--;
      isLive = false;
    };
    const fire = () => {
      if (!isLive) return;
      retire();
      task();
    };
    this.liveTimers++;
    // Node too waits for at least a millisecond.
    const timer = this.#clock.after(delayMs >= 1 ? Math.min(delayMs, 2 ** 31) : 1, () => this.#run(fire, 'timers'));
    return () => {
      retire();
      this.#clock.cancel(timer);
    };
  }

  soon(task) {
    this.receive(0, task);
  }

  stopwatch() {
    let elapsedMs = 0;
    return () => (elapsedMs += this.slownessMs && this.#random.between(0, this.slownessMs));
  }

  jitter() {
    return this.#random.fraction();
  }

  /** Has the process handle something that arrives from outside after that delay. Returns the clock's timer. */
  receive(delayMs, task) {
    return this.#clock.after(delayMs, () => this.#run(task, 'input'));
  }

  freeze() {
    if (this.state === 'running') this.state = 'frozen';
  }

  /** As in Node, the overdue timers fire in their order, and then the input that has piled up is read. */
  thaw() {
    if (this.state !== 'frozen') return;
    this.state = 'running';
    this.thawedMs = this.#clock.nowMs;
    for (const queue of ['timers', 'input']) {
      for (const task of this.#overdue[queue].splice(0)) this.#clock.after(0, () => this.#run(task, queue));
    }
  }

  /** No timer fires from now on, and no reply arrives. Requests that are on their way still land. */
  end() {
    this.state = 'ended';
  }

  #run(task, queue) {
    if (this.state === 'running') task();
    else if (this.state === 'frozen') this.#overdue[queue].push(task);
  }
}
