import type { Pod } from '../api/objects.ts';
import { demandsAtHome } from '../placement/home-fit.ts';
import type { PodInfo } from '../placement/inventory/pod-info.ts';
import { claimKeyOf } from '../translation/claims.ts';
import type { HomeCache } from './home-cache.ts';

/** The pod's replacement as home's scheduler will see it, with the node affinity of the volumes that it mounts. */
export function replacementOf(home: HomeCache, stored: Pod): PodInfo {
  const { claims, volumes } = home.storage;
  const topologies = (stored.spec.volumes ?? []).flatMap((volume) => {
    const claim = volume.persistentVolumeClaim && claims.get(claimKeyOf(stored, volume) ?? '');
    const terms = volumes.get(claim?.spec?.volumeName ?? '')?.spec?.nodeAffinity?.required?.nodeSelectorTerms;
    return terms ? { rule: 'volumeNode' as const, claim: volume.name, terms } : [];
  });
  const needs = { topologies, claimNames: new Map<string, string>(), exclusive: [], newClaims: [] };
  return demandsAtHome(home.eligibilityOf(stored), home.inventory, needs);
}
