// A restore of etcd takes a cluster back in time. An API server accepts a watch from a resourceVersion that it has not
// reached, and sends nothing until it has, so its clients have to notice that by themselves.
import { perObject } from '../api/memo.ts';
import type { KubeObject } from '../api/objects.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { KubeClient } from './client.ts';
import { Listeners } from './listeners.ts';
import type { Transport } from './transport.ts';

const rewindsOf = perObject((_: Transport) => new Listeners());
const rewound = new WeakSet<Transport>();

export const versionOf = ({ metadata }: { metadata: Pick<KubeObject['metadata'], 'resourceVersion'> }): bigint =>
  BigInt(metadata.resourceVersion ?? 0);

/** The listener hears when any user of the client's connections finds that the cluster's versions have gone backwards. */
export const onRewind = (client: KubeClient, listener: () => void, signal: AbortSignal): void =>
  rewindsOf(client.transport).on(listener, signal);

/** From then on, one resourceVersion may stand for two states of an object: one before the restore, and one after it. */
export const hasRewound = (client: KubeClient): boolean => rewound.has(client.transport);

/**
 * Compares a version that a consistent read has just given with one that was seen before that read began. If it is
 * lower, all the users of the client's connections are told, since each may hold what the cluster has forgotten.
 */
export function checkForRewind(client: KubeClient, log: Logger, seen: bigint | undefined, read: bigint): boolean {
  if (seen === undefined || read >= seen) return false;
  log.warn(
    { from: String(seen), to: String(read) },
    'resourceVersions have gone backwards, as after a restore of etcd; listing everything again',
  );
  rewound.add(client.transport);
  rewindsOf(client.transport).emit();
  return true;
}
