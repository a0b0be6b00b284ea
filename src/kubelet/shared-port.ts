// All virtual nodes have one address, and each has a port of its own. But prometheus-operator ignores a node's port and
// scrapes 10250, so whichever node has the first port also reports the containers of the others.
import { LRUCache } from 'lru-cache';
import { perObject } from '../api/memo.ts';
import type { Remote } from '../cache/remote.ts';

/** Several times the longest interval at which a Prometheus can usefully scrape. */
const REMEMBERED = { max: 256, ttl: 600_000 };

const scrapersOf = perObject((_: Remote) => new LRUCache<string, true>(REMEMBERED));

/** Notes that this user has found the node's own port, and would count its containers twice if the first port had them too. */
export function noteScrape(remote: Remote, username: string): void {
  scrapersOf(remote).set(username, true);
}

export const notScrapedBy = (username: string, remotes: Iterable<Remote>): Remote[] =>
  [...remotes].filter((remote) => !scrapersOf(remote).has(username));
