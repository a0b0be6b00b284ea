const BOOKMARK_EVERY_MS = 60_000;

/** The server's side of one watch. It writes lines to a sink, which has `write(text)` and `end()`. */
export class Watch {
  #server;
  #table;
  #request;
  #sink;
  #timers = {};

  /** The request is `{ isSelected, isMetadataOnly, query }`. */
  constructor(server, table, request) {
    this.#server = server;
    this.#table = table;
    this.#request = request;
  }

  start(sink) {
    const { resourceVersion, timeoutSeconds = 1800, allowWatchBookmarks } = this.#request.query;
    const [table, version] = [this.#table, Number(resourceVersion ?? 0)];
    this.#sink = sink;
    if (version && version < table.compactedVersion) {
      const message = `too old resource version: ${version} (${table.compactedVersion})`;
      this.#send('ERROR', JSON.stringify({ kind: 'Status', status: 'Failure', code: 410, reason: 'Expired', message }));
      return sink.end();
    }
    const missed = version
      ? table.history.filter((change) => change.version > version)
      : table.all().map((revision) => ({ revision }));
    for (const change of missed) this.offer(change);
    table.watches.add(this);
    if (allowWatchBookmarks) this.#bookmarkLater();
    this.#timers.end = this.#server.clock.after(timeoutSeconds * 1000, () => {
      this.stop();
      sink.end();
    });
  }

  /** To a watch with a selector, an object that stops matching is deleted, and one that begins to match is added. */
  offer({ version, revision, previous, isRemoval }) {
    const { isSelected, isMetadataOnly, query } = this.#request;
    // A watch from a version that the server has yet to reach is accepted, and stays silent until then.
    if (version <= Number(query.resourceVersion)) return;
    const was = previous !== undefined && isSelected(previous);
    const is = !isRemoval && isSelected(revision.object);
    if (!was && !is) return;
    const shown = is || isRemoval ? revision : revision.withContentOf(previous);
    this.#send(is ? (was ? 'MODIFIED' : 'ADDED') : 'DELETED', isMetadataOnly ? shown.metadataText : shown.text);
  }

  stop() {
    this.#table.watches.delete(this);
    for (const timer of Object.values(this.#timers)) this.#server.clock.cancel(timer);
  }

  #bookmarkLater() {
    this.#timers.bookmark = this.#server.clock.after(BOOKMARK_EVERY_MS, () => {
      const { apiVersion, kind } = this.#table.kind;
      this.#bookmarkLater();
      if (this.#server.version < Number(this.#request.query.resourceVersion)) return;
      this.#send(
        'BOOKMARK',
        JSON.stringify({ apiVersion, kind, metadata: { resourceVersion: String(this.#server.version) } }),
      );
    });
  }

  #send(type, text) {
    this.#sink.write(`{"type":"${type}","object":${text}}\n`);
  }
}
