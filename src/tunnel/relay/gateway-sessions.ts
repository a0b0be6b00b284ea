import type { ClientHttp2Session } from 'node:http2';
import { Memo } from '../../api/memo.ts';
import { CALLER_HEADER, LOOKUP_PATH } from '../../api/tunnel.ts';
import type { Clock } from '../../kube/clock.ts';
import { Listeners } from '../../kube/listeners.ts';
import type { Session } from '../sessions.ts';
import type { Standing } from './resolver.ts';

const LOOKUP_TIMEOUT_MS = 1500;
const LOOKUP_CACHE_MS = 5000;
const MOST_LOOKUPS_CACHED = 4096;
const STANDINGS: Record<number, Standing> = { 200: 'open', 403: 'closed', 404: 'absent' };

/** The sessions over which a relay calls home, one for each gateway. */
export class GatewaySessions {
  readonly #sessions = new Set<Session<ClientHttp2Session>>();
  /** Those whose gateway has said that it is about to stop. */
  readonly #leaving = new WeakSet<Session>();
  readonly #changes = new Listeners();
  readonly #lookups = new Memo<Promise<Standing>>(MOST_LOOKUPS_CACHED);
  readonly #clock: Clock;
  #turn = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(session: Session<ClientHttp2Session>): void {
    this.#sessions.add(session);
    session.http2.on('remoteSettings', () => this.#changes.emit()).on('altsvc', () => this.#leaving.add(session));
    void session.closed.then(() => this.#sessions.delete(session));
  }

  pick(): ClientHttp2Session | undefined {
    const up = [...this.#sessions].filter(({ isUp }) => isUp);
    const staying = up.filter((session) => !this.#leaving.has(session));
    const choices = staying.length > 0 ? staying : up;
    return choices[this.#turn++ % choices.length]?.http2;
  }

  /** Resolves once there is a gateway to pick, or after that long. */
  async whenAny(patienceMs: number): Promise<void> {
    const isAnyUp = () => [...this.#sessions].some(({ isUp }) => isUp);
    if (!isAnyUp()) await this.#changes.untilOrAfter(isAnyUp, this.#clock, patienceMs);
  }

  standingOf(service: string, caller: string): Promise<Standing> {
    const period = Math.floor(this.#clock.monotonicMs() / LOOKUP_CACHE_MS);
    return this.#lookups.get(`${period} ${caller} ${service}`, () => this.#lookUp(service, caller));
  }

  #lookUp(service: string, caller: string): Promise<Standing> {
    const request = this.pick()?.request({ ':path': LOOKUP_PATH + service, [CALLER_HEADER]: caller });
    if (!request) return Promise.resolve('unknown');
    const cancel = this.#clock.after(LOOKUP_TIMEOUT_MS, () => request.destroy());
    return new Promise<Standing>((resolve) => {
      request.on('response', (answer) => resolve(STANDINGS[answer[':status'] ?? 0] ?? 'unknown'));
      request
        .on('error', () => {})
        .on('close', () => resolve('unknown'))
        .resume();
    }).finally(cancel);
  }
}
