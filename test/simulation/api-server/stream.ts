/** The client's side of a watch: the lines arrive in order, and late. It is an async iterable of chunks. */
export class Stream {
  #process;
  #lagMs;
  #onClose;
  #inTransit = '';
  #arrived = '';
  #isDue = false;
  #isEnding = false;
  #outcome;
  #wake;

  constructor(process, lagMs, onClose) {
    this.#process = process;
    this.#lagMs = lagMs;
    this.#onClose = onClose;
  }

  write(text) {
    if (this.#process.state === 'ended') return this.#onClose();
    this.#inTransit += text;
    this.#deliverLater();
  }

  /** The server has ended the watch, and what it has sent still arrives. */
  end() {
    this.#isEnding = true;
    this.#deliverLater();
  }

  /** Ends the stream at once, and loses what is in transit. */
  close(error) {
    this.#outcome ??= { error };
    this.#onClose();
    this.#wake?.();
  }

  [Symbol.asyncIterator]() {
    return this;
  }

  next() {
    return new Promise((resolve, reject) => {
      this.#wake = () => {
        const value = this.#arrived;
        if (!value && !this.#outcome) return;
        this.#wake = undefined;
        this.#arrived = '';
        if (this.#outcome?.error) reject(this.#outcome.error);
        else resolve({ value, done: !value });
      };
      this.#wake();
    });
  }

  return() {
    this.close();
    return Promise.resolve({ done: true });
  }

  #deliverLater() {
    if (this.#isDue) return;
    this.#isDue = true;
    this.#process.receive(this.#lagMs(), () => {
      if (this.#outcome) return;
      this.#arrived += this.#inTransit;
      this.#inTransit = '';
      this.#isDue = false;
      if (this.#isEnding) this.close();
      else this.#wake?.();
    });
  }
}
