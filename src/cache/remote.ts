import { DEVICES_API } from '../api/devices.ts';
import { sameApartFromUsage } from '../api/equality.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import type { ClientOptions, KubeClient } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import { watch, type Keys, type Watch } from '../kube/controller.ts';
import type { FaultSite, ReportFault } from '../kube/faults.ts';
import { RemoteClusters, type Kind } from '../kube/kinds.ts';
import type { Connect } from '../kube/transport.ts';
import type { Logger } from '../telemetry/logger.ts';
import { namespaceOn } from '../translation/remote-namespace.ts';
import { Connection } from './connection.ts';
import type { CredentialRules } from './credential.ts';
import { Departures } from './departures.ts';
import type { HomeCache } from './home-cache.ts';
import { RemoteCache } from './remote-cache.ts';

/** The parts that belong to one RemoteCluster. */
export interface Remote {
  readonly name: string;
  /** Its latest state, which is kept after it has been deleted. */
  cluster: RemoteCluster;
  readonly cache: RemoteCache;
  readonly connection: Connection;
  readonly departures: Departures;
  /** When this process began to follow the remote. */
  readonly createdMs: number;
}

/** Gives a controller the remote's client, whose requests end with the leader's term. It throws while the remote is unusable. */
export type RemoteClient = () => KubeClient;

export interface RemoteOptions extends CredentialRules {
  home: HomeCache;
  homeClient: KubeClient;
  clock: Clock;
  connect?: Connect;
  log: Logger;
  reportFault?: ReportFault;
  observe?: ClientOptions['observe'];
}

/** An error that concerns a remote as a whole is shown on its RemoteCluster. */
export const faultSiteOf = (part: string, { name, cluster }: Remote): FaultSite => ({
  part,
  remote: name,
  about: { kind: RemoteClusters, object: cluster },
});

export function createRemote(cluster: RemoteCluster, options: RemoteOptions): Remote {
  const { home, reportFault } = options;
  const { name } = cluster.metadata;
  const log = options.log.child({ remote: name });
  const cache = new RemoteCache({
    remote: name,
    homeId: home.id,
    namespace: cluster.spec.namespace || undefined,
    log,
    onFault:
      reportFault && ((error, { plural }: Kind) => reportFault(error, faultSiteOf(`watch of ${plural}`, remote))),
    home: {
      homePod: (uid) => home.podsByUid.get(uid),
      namespaceFor: (homeNamespace) => {
        const policy = home.policyOf(homeNamespace);
        return policy && namespaceOn(remote.cluster, policy, home.id);
      },
    },
  });
  const { caches, optionalCaches } = cache;
  const watched = { caches, optionalCaches, namespacedCaches: Object.values(cache.data) };
  const connection = new Connection({ ...options, ...watched, log, cluster: () => remote.cluster });
  const departures = new Departures(home.podsByUid, cache.copies);
  const remote: Remote = { name, cluster, cache, connection, departures, createdMs: options.clock.nowMs() };
  return remote;
}

/** For a controller that looks at these keys again when the remote's health or its RemoteCluster changes. */
export function watchRemote(home: HomeCache, { name, connection }: Remote, keys: () => Keys): Watch[] {
  return [
    watch(connection.health, keys),
    watch(home.clusters, (next, previous, key) => key === name && !sameApartFromUsage(next, previous) && keys()),
  ];
}

/** Why the remote's devices are not known, with the remedy. */
export function whyNoDevicesOn({ name, cluster, cache, connection }: Remote): string | undefined {
  if (cluster.spec.namespace)
    return 'its credential covers one namespace, and so cannot read its devices: request an extended resource instead';
  const unread = cache.devices.caches.find(({ kind }) => connection.isDenied(kind))?.kind.plural;
  if (unread === undefined) return undefined;
  return connection.unserved.includes(unread)
    ? `it does not serve ${DEVICES_API}, which Kubernetes does from 1.34 on: have it upgraded, or request an extended resource instead`
    : `its credential may not read ${unread}: ask an admin to run "spillway remote add ${name}" again`;
}
