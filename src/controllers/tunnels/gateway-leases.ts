import type { HomeCache } from '../../cache/home-cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { Leases } from '../../kube/kinds.ts';

/** Deletes the Lease of a gateway that has stopped renewing it, so that no endpoint leads there. Its keys are Leases. */
export function gatewayLeaseController({
  home,
  homeClient,
  clock,
}: {
  home: HomeCache;
  homeClient: KubeClient;
  clock: Clock;
}): Controller {
  const { leases } = home.gateways;
  /** The times are this leader's own, since the gateway's clock may differ. */
  const seen = new Map<string, { version: string | undefined; atMs: number }>();
  return {
    name: 'gateway-leases',
    watches: [watch(leases, (_, __, key) => key)],
    async reconcile(key) {
      const lease = leases.get(key)?.lease;
      if (!lease) return void seen.delete(key);
      const { resourceVersion: version } = lease.metadata;
      if (seen.get(key)?.version !== version) seen.set(key, { version, atMs: clock.monotonicMs() });
      const leftMs = (seen.get(key)?.atMs ?? 0) + (lease.spec?.leaseDurationSeconds ?? 0) * 1000 - clock.monotonicMs();
      if (leftMs > 0) return leftMs;
      // If home does not answer, the gateway could not have renewed either, so its time starts again at the retry.
      seen.delete(key);
      return homeClient.deleteUnchanged(Leases, lease);
    },
  };
}
