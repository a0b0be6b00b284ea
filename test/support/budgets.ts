import { HOME_NAMESPACE } from '../../src/api/names.ts';
import { isFinished, type Pod } from '../../src/api/objects.ts';
import { Informer } from '../../src/kube/informer.ts';
import { Pods } from '../../src/kube/kinds.ts';
import { createLogger } from '../../src/telemetry/logger.ts';
import type { Tenant } from './offloading.ts';

export const gatesOf = (pod: Pod | undefined) => pod?.spec.schedulingGates?.map(({ name }) => name) ?? [];

export const ungate = (tenant: Tenant, name: string) =>
  tenant.lab.home.client.patch(Pods, tenant.ref(name), { spec: { schedulingGates: null } });

/** The most unfinished copies of a namespace that the remotes' own watches have shown at once. */
export async function witness({ lab, namespace }: Tenant, signal: AbortSignal) {
  const seen = { most: 0 };
  const live = new Set<string | undefined>();
  for (const { client } of [lab.east, lab.west]) {
    const pods = new Informer(Pods, { log: createLogger('silent') });
    pods.changes.on((pod, previous) => {
      const { uid, annotations } = (pod ?? previous)!.metadata;
      if (annotations?.[HOME_NAMESPACE] !== namespace) return;
      if (pod && !isFinished(pod)) live.add(uid);
      else live.delete(uid);
      seen.most = Math.max(seen.most, live.size);
    });
    void pods.run(client, signal);
    await pods.whenSynced(signal);
  }
  return seen;
}
