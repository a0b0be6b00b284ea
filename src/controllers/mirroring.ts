import { SOURCE_ANNOTATION } from '../api/names.ts';
import { keyOf, type KubeObject } from '../api/objects.ts';
import type { Remote, RemoteClient } from '../cache/remote.ts';
import type { Clock } from '../kube/clock.ts';
import { ApiError, hasCode } from '../kube/errors.ts';
import type { Informer } from '../kube/informer.ts';
import { SLICE_MS } from '../kube/work-queue.ts';
import { creatorOf, ownerOf } from '../translation/remote-namespace.ts';

/** How long to wait before offering a remote an object that it has refused. */
export const REFUSED_RETRY_MS = 30_000;

const sourceOf = ({ metadata }: KubeObject) => metadata.annotations?.[SOURCE_ANNOTATION];

/** The home namespaces that these remote objects were mirrored from. */
export const ownersAmong = (objects: Iterable<KubeObject | undefined>, homeId: string): string[] =>
  [...objects].flatMap((each) => (each && ownerOf(each, homeId)) ?? []);

/**
 * Like `flatMap`, but it lets the event loop run between slices. A tenant chooses both how many objects its namespace
 * has and how many pods each is matched against. Whatever changes meanwhile brings the namespace's key round again.
 */
export async function flatMapInSlices<T, Result>(
  items: T[],
  clock: Clock,
  map: (item: T) => Result[],
): Promise<Result[]> {
  const results: Result[] = [];
  let elapsedMs = clock.stopwatch();
  for (const item of items) {
    if (elapsedMs() > SLICE_MS) {
      await new Promise<void>((resolve) => clock.soon(resolve));
      elapsedMs = clock.stopwatch();
    }
    results.push(...map(item));
  }
  return results;
}

/**
 * Makes one home namespace's mirrors of one kind the wanted ones, and returns the remote's refusals by name. The cache
 * has only this home's objects, so a stranger's namesake shows as a refused create.
 */
export async function converge<T extends KubeObject>(
  { remote: { name }, remoteClient }: { remote: Remote; remoteClient: RemoteClient },
  cache: Informer<T>,
  owner: { homeId: string; homeNamespace: string },
  wanted: T[],
): Promise<Map<string, string>> {
  const client = remoteClient();
  const keys = new Set(wanted.map(({ metadata }) => keyOf(metadata)));
  const isOurs = (object: T) => ownerOf(object, owner.homeId) === owner.homeNamespace && creatorOf(object) === name;
  for (const object of [...cache.values()].filter(isOurs)) {
    if (!keys.has(keyOf(object.metadata))) await client.delete(cache.kind, object.metadata);
  }
  const refusals = new Map<string, string>();
  for (const object of wanted) {
    const existing = cache.get(keyOf(object.metadata));
    if (existing && (!isOurs(existing) || sourceOf(existing) === sourceOf(object))) continue;
    const metadata = { ...object.metadata, resourceVersion: existing?.metadata.resourceVersion };
    try {
      cache.assume(
        await (existing ? client.replace(cache.kind, { ...object, metadata }) : client.create(cache.kind, object)),
      );
    } catch (error) {
      if (!(error instanceof ApiError) || error.code >= 500 || error.reason === 'Conflict') throw error;
      // Some fields cannot change, such as being headless. Its deletion brings the key round again.
      if (existing && hasCode(error, 422)) await client.delete(cache.kind, existing.metadata);
      else refusals.set(object.metadata.name, error.message);
    }
  }
  return refusals;
}
