import { conflict, Refusal, STALE } from './refusal.ts';
import { refusing, targetOf } from './rest.ts';
import { Stream } from './stream.ts';

const HEADERS = { 'content-type': 'application/json' };
const failure = (message, code) => Object.assign(new Error(message), { code });
const reset = () => failure('read ECONNRESET', 'ECONNRESET');

/** How a network behaves when nothing is wrong with it. The last four are probabilities. */
export const CALM = {
  latencyMs: 4,
  watchLagMs: 10,
  longestLagMs: 3000,
  longLag: 0,
  lostReply: 0,
  conflict: 0,
  serverError: 0,
};

/** The network between the replicas and one server, with all that can go wrong on it. */
export class Link {
  weather = CALM;
  /** During an outage, connections are `refused`, or else the server is `silent`. */
  outage;
  /** It hears of each write as it is sent, and may return `{ isLost, losesReply, onServed, onReply }`. */
  onWrite;
  /** It hears the name of each fault that happens. */
  onFault = () => {};
  #watches = new Set();

  /** `serve(request, target, process)` returns the answer. */
  constructor(clock, random, serve) {
    Object.assign(this, { clock, random, serve });
  }

  /** With no mode, the outage ends. */
  setOutage(mode) {
    this.outage = mode;
    for (const open of this.#watches) {
      if (mode === 'silent') open.silence();
      else open.drop();
    }
  }

  dropWatches(share = 1) {
    for (const open of this.#watches) if (this.random.chance(share)) open.drop();
  }

  /** A `Transport` for that process. */
  connect(process, access) {
    const pending = new Set();
    const watched = new WeakSet();
    const failAll = (isAffected, error) => {
      for (const call of pending) if (isAffected(call)) call.fail(error());
    };
    const send = (request) =>
      new Promise((resolve, reject) => {
        const { signal } = request;
        if (signal?.aborted) return reject(signal.reason);
        // One listener serves all the requests of a signal, since adding and removing them is slow.
        if (signal && !watched.has(signal)) {
          watched.add(signal);
          signal.addEventListener('abort', () =>
            failAll(
              (call) => call.signal === signal,
              () => signal.reason,
            ),
          );
        }
        const call = {
          signal,
          resolve,
          end: () => pending.delete(call),
          fail: (error) => call.end() && reject(error),
          isOpen: () => pending.has(call),
        };
        pending.add(call);
        this.#carry(process, { ...request, token: access.user.token }, call);
      });
    const begin = () => Promise.reject(new Error('the simulator has no streams'));
    const replaceToken = (token) => (access = { ...access, user: { token } });
    return { access, send, begin, replaceToken, forgetCredentials() {}, disconnect: () => failAll(() => true, reset) };
  }

  #latencyMs() {
    return this.random.between(1, this.weather.latencyMs);
  }

  #happens(fault) {
    const happens = this.random.chance(this.weather[fault]);
    if (happens) this.onFault(fault);
    return happens;
  }

  #carry(process, request, call) {
    const target = targetOf(request);
    const isWrite = request.method !== 'GET';
    const fate = isWrite ? this.onWrite?.(process, request, target) : undefined;
    const failAfter = (delayMs, error) => process.receive(delayMs, () => call.fail(error));
    const timeOut = () => failAfter(request.timeoutMs, failure('no answer in time', 'ETIMEDOUT'));
    if (fate?.isLost) return failAfter(1, reset());
    const reply = (answer) => {
      fate?.onServed?.(answer);
      if (!answer) return timeOut();
      if (answer.watch) return call.isOpen() && this.#openWatch(process, request, call, answer.watch);
      if (fate?.losesReply || this.#losesReplyAbout(target))
        return this.random.chance(0.1) ? timeOut() : failAfter(1, reset());
      process.receive(this.#latencyMs(), () => {
        if (call.end())
          call.resolve({ code: answer.code, headers: HEADERS, text: () => Promise.resolve(answer.text), close() {} });
        fate?.onReply?.();
      });
    };
    this.clock.after(this.#latencyMs(), () => {
      if (this.outage === 'silent') return timeOut();
      if (this.outage) return failAfter(1, failure('connect ECONNREFUSED', 'ECONNREFUSED'));
      const answer = this.#interference(request, target) ?? this.serve(request, target, process);
      // The leader takes its time over a forwarded request while a long cycle is under way.
      if (answer instanceof Promise) void answer.then(reply, () => failAfter(1, reset()));
      else reply(answer);
    });
  }

  /** The weather's `lossy`, if it is set, is the one resource whose replies are lost. */
  #losesReplyAbout({ plural }) {
    return (this.weather.lossy ?? plural) === plural && this.#happens('lostReply');
  }

  #interference({ method }, { plural, name }) {
    if (this.#happens('serverError')) return refusing(new Refusal(500, 'InternalError', 'etcdserver: leader changed'));
    return method === 'PUT' && this.#happens('conflict') ? refusing(conflict(plural, name, STALE)) : undefined;
  }

  #openWatch(process, { timeoutMs }, call, watch) {
    const lagMs = () =>
      this.random.between(1, this.#happens('longLag') ? this.weather.longestLagMs : this.weather.watchLagMs);
    const breakAfter = (delayMs) => {
      watch.stop();
      process.receive(delayMs, () => stream.close(reset()));
    };
    const open = { drop: () => breakAfter(1), silence: () => breakAfter(timeoutMs) };
    const stream = new Stream(process, lagMs, () => {
      watch.stop();
      call.end();
      this.#watches.delete(open);
    });
    this.#watches.add(open);
    call.fail = (error) => stream.close(error);
    watch.start(stream);
    const reply = { code: 200, headers: HEADERS, chunks: () => stream, close: () => stream.close() };
    process.receive(this.#latencyMs(), () => call.resolve(reply));
  }
}
