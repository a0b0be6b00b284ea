import { uidOf, type Pod } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { Pods } from '../kube/kinds.ts';
import { withoutOurClaim } from '../translation/managed-fields.ts';
import type { HomeCache } from './home-cache.ts';

/**
 * Patches this very state of a home pod. Spillway does not stay the manager of the fields that it has changed, since
 * the pod's next server-side apply would then conflict.
 */
export async function patchUnowned(
  { home, homeClient }: { home: HomeCache; homeClient: KubeClient },
  pod: Pod,
  { metadata, spec }: { metadata?: object; spec: object },
): Promise<void> {
  const patch = { metadata: { ...metadata, resourceVersion: pod.metadata.resourceVersion }, spec };
  const written = await homeClient.patch(Pods, pod.metadata, patch).catch(ignoring(404));
  if (!written) return;
  const managedFields = withoutOurClaim(written);
  const disowning = { metadata: { uid: uidOf(pod), managedFields } };
  const latest = managedFields && (await homeClient.patch(Pods, pod.metadata, disowning).catch(ignoring(404)));
  home.podRecords.assume(latest ?? written);
}
