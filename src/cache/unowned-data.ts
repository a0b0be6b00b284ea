// The remote claims that hold data, and that no volume at home stands for.
import { HOME_LABEL, HOME_NAMESPACE } from '../api/names.ts';
import { conditionOf, namespaceOf, uidOf, type Claim } from '../api/objects.ts';
import { creatorOf } from '../translation/remote-namespace.ts';
import { isTakenOver, namesakeKeyFor, startsAfresh, type UnownedData } from '../translation/unowned-claims.ts';
import { provisionedNameFor, volumeNamedBy } from '../translation/volumes.ts';
import type { HomeCache } from './home-cache.ts';
import { silentHomesOn } from './other-homes.ts';
import type { Remote } from './remote.ts';

/** Anyone can label a claim, so where the credential sees namespaces, it is the namespace's labels that count. */
function homeOf(there: Claim, { cache, cluster }: Remote): string | undefined {
  const { labels } = there.metadata;
  const trusted = cluster.spec.namespace ? labels : cache.namespaces.get(namespaceOf(there))?.metadata.labels;
  return trusted?.[HOME_NAMESPACE] === labels?.[HOME_NAMESPACE] ? trusted?.[HOME_LABEL] : undefined;
}

function unownedOf(key: string, remote: Remote, home: HomeCache): UnownedData[] {
  return remote.cache.namesakes.of(key).flatMap((remoteClaim) => {
    const owner = homeOf(remoteClaim, remote);
    const found = { remote: remote.name, remoteClaim };
    if (owner !== home.id)
      return silentHomesOn(remote, home.id).some(({ id }) => id === owner) ? { ...found, silentHome: owner } : [];
    const isRecorded = home.storage.provisioned.get(volumeNamedBy(remoteClaim))?.remoteClaimUid === uidOf(remoteClaim);
    return isRecorded && !isTakenOver(remoteClaim) ? [] : found;
  });
}

/** The namesake keys of all such claims on the remote, in order. */
export const unownedKeysOn = (remote: Remote, home: HomeCache): string[] =>
  [...remote.cache.namesakes.keys()].filter((key) => unownedOf(key, remote, home).length > 0).sort();

/** What keeps the home claim from being provisioned on `target`, among the data on one remote. */
export function unownedDataOn(claim: Claim, target: string, remote: Remote, home: HomeCache): UnownedData | undefined {
  const { name, cluster, connection } = remote;
  if (startsAfresh(claim) || !home.policyFor(namespaceOf(claim), cluster)) return undefined;
  const key = namesakeKeyFor(claim);
  if (connection.unavailable) {
    if (!connection.problem && !conditionOf(cluster, 'Ready')) return { remote: name, isUnknown: true };
    return cluster.status?.unownedClaims?.includes(key) ? { remote: name } : undefined;
  }
  // After home's etcd is restored, a claim may have lost its volume. Provisioning finds that very claim's data again.
  const isFoundAgain = ({ remoteClaim }: UnownedData) =>
    remoteClaim?.metadata.name === provisionedNameFor(claim) && creatorOf(remoteClaim) === target;
  const unowned = unownedOf(key, remote, home);
  return unowned.some(isFoundAgain) ? undefined : unowned[0];
}
