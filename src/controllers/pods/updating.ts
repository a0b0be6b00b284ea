import { namespaceOf, timestamp, uidOf, type Pod } from '../../api/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ApiError, hasCode } from '../../kube/errors.ts';
import { pathOf, Pods } from '../../kube/kinds.ts';
import { UPDATE_REFUSED } from '../../kube/refusals.ts';
import { securityObstacle } from '../../placement/filters/obstacles.ts';
import { refusedDebugStatus } from '../../translation/status.ts';
import type { Update } from '../../translation/updates.ts';
import { fieldDroppedIn } from './creation.ts';
import { writeStatus } from './home-status.ts';
import type { SendingParts } from './sending.ts';

const RETRY_MS = 5000;

interface Refusal {
  message: string;
  /** Trying again would not help. */
  isFinal: boolean;
}

async function checkDebugContainer(
  { remote, dependencies }: SendingParts,
  home: Pod,
  copy: Pod,
  name: string,
): Promise<Refusal | undefined> {
  const ephemeralContainers = home.spec.ephemeralContainers?.filter((each) => each.name === name);
  const alone = { ...home, spec: { ...home.spec, ephemeralContainers } };
  const obstacle = securityObstacle(alone, remote.cluster);
  if (obstacle) return { message: obstacle, isFinal: true };
  const lacking = await dependencies.provide(alone, namespaceOf(copy));
  return lacking && { message: lacking.message, isFinal: false };
}

/** A debug container arrives after the copy's own dry run, and may set a field that the remote would drop. */
export function fieldDroppedFrom(
  client: KubeClient,
  copy: Pod,
  { patch, subresource, container }: Update,
): Promise<string | undefined> {
  const added = ({ spec }: Pick<Pod, 'spec'>) => ({
    containers: spec.ephemeralContainers?.filter(({ name }) => name === container) ?? [],
  });
  return fieldDroppedIn(added(patch as Pod), async () =>
    added(
      await client.call<Pod>({
        method: 'PATCH',
        path: pathOf(Pods, copy.metadata, subresource),
        query: { fieldValidation: 'Strict', dryRun: 'All' },
        body: patch,
        contentType: 'application/strategic-merge-patch+json',
      }),
    ),
  );
}

async function attempt(
  { remote, remoteClient }: SendingParts,
  copy: Pod,
  update: Update,
): Promise<Refusal | undefined> {
  const { patch, subresource, receipt, container } = update;
  const send = async (change: { metadata?: object }, to?: string) => {
    const body = { ...change, metadata: { ...change.metadata, uid: uidOf(copy) } };
    remote.cache.pods.assume(
      await remoteClient().patch(Pods, copy.metadata, body, { type: 'strategic', subresource: to }),
    );
  };
  try {
    const dropped = container !== undefined && (await fieldDroppedFrom(remoteClient(), copy, update));
    if (dropped) return { message: `the remote would drop ${dropped}: add a container without that`, isFinal: true };
    await send(patch, subresource);
    if (receipt) await send(receipt);
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError) || error.code >= 500) throw error;
    if (error.code !== 404) return { message: error.message, isFinal: hasCode(error, 400, 403, 422) };
    // Before Kubernetes 1.33 there is no such subresource. Any other 404 means that the copy has gone.
    const message =
      'the remote cannot resize a running pod, which needs Kubernetes 1.33: create the pod again at its new size';
    return subresource === 'resize' && (await remoteClient().get(Pods, copy.metadata))
      ? { message, isFinal: true }
      : undefined;
  }
}

/** Passes a running pod's changes on. One that is refused shows as an event, and does not hold up the others. */
export async function applyUpdates(
  parts: SendingParts,
  { home, copy, updates }: { home: Pod; copy: Pod; updates: Update[] },
): Promise<number | undefined> {
  let againMs: number | undefined;
  for (const update of updates) {
    const { container } = update;
    const obstacle = container === undefined ? undefined : await checkDebugContainer(parts, home, copy, container);
    const refusal = obstacle ?? (await attempt(parts, copy, update));
    if (!refusal) continue;
    const message = `${parts.remote.name}: ${refusal.message}`;
    parts.events.record(Pods, home, { type: 'Warning', reason: UPDATE_REFUSED, message });
    if (container !== undefined && refusal.isFinal) {
      await writeStatus(parts, home, refusedDebugStatus(home, container, message, timestamp(parts.clock.nowMs())));
      return undefined;
    }
    againMs = RETRY_MS;
  }
  return againMs;
}
