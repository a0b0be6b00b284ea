import type { HomeCache } from '../cache/home-cache.ts';
import type { Election } from '../kube/election.ts';
import type { Check } from '../serving/operations.ts';

const HOME_SILENCE_MS = 20_000;
const STUCK_WATCH_MS = 600_000;

/** The replica is ready and alive only as far as it can do its work. A remote's trouble counts for neither. */
export function homeChecks(home: HomeCache, election: Election): { live: Check; ready: Check } {
  const hearsHome = () => performance.now() - election.contactMs < HOME_SILENCE_MS;
  return {
    ready: () => {
      if (!hearsHome()) return "home's API server does not answer";
      return home.placementCaches.every(({ synced }) => synced)
        ? undefined
        : "reading home's resources again after a restore";
    },
    // A restart cannot mend an outage, but may mend a watch that stays dead while home answers and refuses nothing.
    live: () => {
      const stuck = home.caches.find(
        ({ lastContactMs, lastError }) => Date.now() - lastContactMs > STUCK_WATCH_MS && !lastError,
      );
      return stuck && hearsHome() ? `the watch of ${stuck.kind.plural} is stuck` : undefined;
    },
  };
}
