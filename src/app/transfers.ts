import { refOf, uidOf } from '../api/objects.ts';
import type { Copy } from '../cache/copies.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remote } from '../cache/remote.ts';
import type { Logger } from '../telemetry/logger.ts';
import { ownerOf } from '../translation/remote-namespace.ts';
import { isTokenSecretName } from '../translation/tokens.ts';

interface Transfer {
  kind: 'Pod' | 'Secret' | 'ConfigMap' | 'Token';
  /** The namespace at home. */
  namespace: string | undefined;
  name: string;
  remoteNamespace: string | undefined;
}

/**
 * Logs each pod, Secret, ConfigMap and token that arrives on the remote or leaves it, by name alone. It follows the
 * remote's watches, and so also tells of a write whose reply was lost, and of a removal by the remote's own admin.
 */
export function logTransfers(
  { home, remote, log }: { home: HomeCache; remote: Remote; log: Logger },
  signal: AbortSignal,
): void {
  const { cache } = remote;
  const tell = (action: 'sent' | 'removed', transfer: Transfer) =>
    log.info({ action, ...transfer }, action === 'sent' ? 'sent to the remote' : 'removed from the remote');

  // Anyone on the remote can label a pod as a copy, so only one in its home namespace's own namespace counts. It still
  // does after the remote's owner has taken that namespace back.
  const counted = new Set<string>();
  const ifGenuine = (copy: Copy | undefined) =>
    copy?.remote === remote.name &&
    (counted.has(uidOf(copy.pod)) || cache.owns(copy.homeRef.namespace, copy.pod.metadata.namespace))
      ? copy
      : undefined;
  cache.namespaces.changes.on((next, previous, name) => {
    const owner = previous && ownerOf(previous, home.id);
    if (!owner || (next && ownerOf(next, home.id) === owner)) return;
    for (const { copy } of cache.pods.inNamespace(name))
      if (copy?.homeRef.namespace === owner) counted.add(uidOf(copy.pod));
  }, signal);
  cache.pods.changes.on((next, previous) => {
    const [copy, earlier] = [ifGenuine(next?.copy), ifGenuine(previous?.copy)];
    if ((copy && uidOf(copy.pod)) === (earlier && uidOf(earlier.pod))) return;
    if (earlier) {
      counted.delete(uidOf(earlier.pod));
      tell('removed', { kind: 'Pod', ...earlier.homeRef, remoteNamespace: earlier.pod.metadata.namespace });
    }
    // What a new process finds in its first list was sent by an earlier one.
    if (copy && cache.pods.hasEverListed)
      tell('sent', { kind: 'Pod', ...copy.homeRef, remoteNamespace: copy.pod.metadata.namespace });
  }, signal);

  for (const kind of ['Secret', 'ConfigMap'] as const) {
    cache.data[kind].changes.on((next, previous, key) => {
      const stamp = next?.uid ? next : previous;
      if (stamp?.creator !== remote.name || (next?.uid === previous?.uid && next?.source === previous?.source)) return;
      const { namespace: remoteNamespace = '', name } = refOf(key);
      if (next?.uid && !cache.data[kind].hasEverListed(remoteNamespace)) return;
      const isToken = kind === 'Secret' && isTokenSecretName(name);
      tell(next?.uid ? 'sent' : 'removed', {
        kind: isToken ? 'Token' : kind,
        namespace: stamp.homeNamespace,
        name,
        remoteNamespace,
      });
    }, signal);
  }
}
