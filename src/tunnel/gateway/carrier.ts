import type { ClientHttp2Session, IncomingHttpHeaders, ServerHttp2Session, ServerHttp2Stream } from 'node:http2';
import { TABLE_PATH } from '../../api/tunnel.ts';
import type { Clock } from '../../kube/clock.ts';
import type { BufferAccount } from '../buffers.ts';
import { closeSoon } from '../closing.ts';
import { clientSession, openStream, ORIGIN, serverSession, type Channel, type Session } from '../sessions.ts';
import type { End } from '../splice.ts';

export interface CarrierParts {
  buffers: BufferAccount;
  clock: Clock;
  /** Serves a call or a lookup that the relay makes. */
  serve: (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => void;
  /** Hears when the carrier has come up or has ended. */
  onChange: () => void;
}

/** The two sessions between a gateway and one relay. */
export class Carrier {
  /** Why it has ended, once it has. */
  failure: Error | undefined;
  readonly #toRemote: Session<ClientHttp2Session>;
  readonly #toHome: Session<ServerHttp2Session>;
  readonly #parts: CarrierParts;
  #streams = 0;
  #hasTable = false;
  /** The table that the relay is to have, and the one that is on its way there or has arrived. */
  #table: { wanted?: string; sent?: string; isSending?: boolean } = {};

  constructor([toRemote, toHome]: Channel[], parts: CarrierParts) {
    const { buffers, clock, serve, onChange } = (this.#parts = parts);
    this.#toRemote = clientSession(toRemote as Channel, buffers, clock);
    this.#toHome = serverSession(toHome as Channel, buffers, clock);
    this.#toHome.http2.once('remoteSettings', onChange).on('stream', (stream, headers) => {
      this.#count(stream);
      serve(stream, headers);
    });
    // A relay that is stopping just goes on serving. One that says GOAWAY would only hold on to the carrier.
    for (const { http2 } of [this.#toRemote, this.#toHome])
      http2.once('goaway', () => this.close(new Error('the relay has closed it')));
    void Promise.race([this.#toRemote.closed, this.#toHome.closed]).then((error) =>
      this.close(toRemote?.errored ?? error),
    );
  }

  get isUp(): boolean {
    return !this.failure && this.#hasTable && this.#toRemote.isUp && this.#toHome.isUp;
  }

  get isIdle(): boolean {
    return this.#streams === 0;
  }

  get roundTripMs(): number | undefined {
    return this.#toRemote.roundTripMs;
  }

  call(authority: string): End {
    const end = openStream(this.#toRemote.http2, authority, this.#parts.buffers);
    this.#count(end.duplex);
    return end;
  }

  /** One table is under way at a time, so that the relay ends up with the latest. */
  setTable(table = this.#table.wanted): void {
    const { http2: session } = this.#toRemote;
    const state = Object.assign(this.#table, { wanted: table });
    if (state.isSending || state.sent === table || session.closed || session.destroyed) return;
    Object.assign(state, { sent: table, isSending: true });
    const request = session.request({ ':method': 'PUT', ':path': TABLE_PATH });
    request
      .on('error', (error: Error) => this.close(error))
      .resume()
      .end(table);
    request.once('response', ({ ':status': status }) => {
      closeSoon(() => request.destroy());
      if (status !== 204)
        return this.close(new Error(`it answered its table with ${status}: is its image Spillway's?`));
      state.isSending = false;
      if (!this.#hasTable) {
        this.#hasTable = true;
        this.#parts.onChange();
      }
      this.setTable();
    });
  }

  /** Asks the relay to take its new calls to other gateways. Unlike GOAWAY, this refuses none that are on their way. */
  announceLeaving(): void {
    if (this.#toHome.isUp) this.#toHome.http2.altsvc('clear', ORIGIN);
  }

  close(cause: Error): void {
    if (this.failure) return;
    this.failure = cause;
    for (const { http2 } of [this.#toRemote, this.#toHome]) closeSoon(() => http2.destroy(cause));
    this.#parts.onChange();
  }

  #count(stream: NodeJS.EventEmitter): void {
    this.#streams++;
    stream.once('close', () => this.#streams--);
  }
}
