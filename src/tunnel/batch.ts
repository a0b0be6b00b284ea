import { systemClock } from '../kube/clock.ts';

/**
 * Joins the frames that arrive in one turn of the event loop, so that what follows is done once for all. The result
 * is a copy, since a frame is a view of a whole read from the carrier, all of which it would keep in memory.
 */
export class Batch {
  readonly #deliver: (chunk: Buffer) => void;
  readonly #fullBytes: number;
  #frames: Buffer[] = [];
  #bytes = 0;
  #isDue = false;

  constructor(fullBytes: number, deliver: (chunk: Buffer) => void) {
    this.#fullBytes = fullBytes;
    this.#deliver = deliver;
  }

  add(frame: Buffer): void {
    this.#frames.push(frame);
    this.#bytes += frame.length;
    if (this.#bytes >= this.#fullBytes) this.flush();
    if (this.#isDue) return;
    this.#isDue = true;
    systemClock.soon(() => {
      this.#isDue = false;
      this.flush();
    });
  }

  flush(): void {
    if (this.#bytes === 0) return;
    const chunk = Buffer.allocUnsafeSlow(this.#bytes);
    this.#frames.reduce((offset, frame) => offset + frame.copy(chunk, offset), 0);
    [this.#frames, this.#bytes] = [[], 0];
    this.#deliver(chunk);
  }
}
