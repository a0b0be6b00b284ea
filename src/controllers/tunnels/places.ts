import { RESOLVER_ANNOTATION } from '../../api/names.ts';
import { isFinished, namespaceOf, uidOf, type Pod } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remote } from '../../cache/remote.ts';
import { readyNamespaceOf, type RemoteInfo } from '../../placement/remote-info.ts';
import { isTunnelled, type RelayPlace } from '../../translation/relay.ts';

export interface PlaceParts {
  home: HomeCache;
  remote: Remote;
  info: RemoteInfo;
}

export const resolverOf = (copy: Pod): string | undefined => copy.metadata.annotations?.[RESOLVER_ANNOTATION];

export const placeOf = (
  { home, remote }: Omit<PlaceParts, 'info'>,
  homeNamespace: string,
  namespace: string,
): RelayPlace => ({
  homeId: home.id,
  remote: remote.name,
  homeNamespace,
  namespace,
});

/** The remote namespace to which the home namespace's next pod would go, if it may send one. */
export function nextNamespaceOf({ home, remote, info }: PlaceParts, homeNamespace: string): string | undefined {
  const policy = home.policyFor(homeNamespace, remote.cluster);
  return policy && readyNamespaceOf(policy, info);
}

/**
 * The remote namespaces in which pods depend on a relay, or are about to, each with its unfinished copies. A copy's
 * resolver cannot be changed, so it needs its relay even after the remote has been given another network.
 */
export function placesInUse(parts: PlaceParts, homeNamespace: string): Map<string, Pod[]> {
  const { home, remote } = parts;
  const hasTunnel = isTunnelled(remote.cluster);
  const places = new Map<string, Pod[]>();
  let isAnyOnItsWay = false;
  for (const pod of home.podsOn(remote.name, homeNamespace).filter((each) => !isFinished(each))) {
    const copy = remote.cache.copies.of(uidOf(pod))[0]?.pod;
    isAnyOnItsWay ||= !copy;
    if (!copy || isFinished(copy) || !(hasTunnel || resolverOf(copy))) continue;
    if (!places.get(namespaceOf(copy))?.push(copy)) places.set(namespaceOf(copy), [copy]);
  }
  const next = hasTunnel && isAnyOnItsWay ? nextNamespaceOf(parts, homeNamespace) : undefined;
  if (next && !places.has(next)) places.set(next, []);
  return places;
}
