import { sameJson } from '../../api/equality.ts';
import { namespaceOf, timestamp, uidOf, type Pod } from '../../api/objects.ts';
import { predecessorRunning } from '../../cache/other-homes.ts';
import type { RemoteClient } from '../../cache/remote.ts';
import type { Remotes } from '../../cache/remotes.ts';
import { ApiError, UnreachableError } from '../../kube/errors.ts';
import { Pods } from '../../kube/kinds.ts';
import { withNodeHint } from '../../placement/node-hint.ts';
import { copyOf } from '../../translation/copy.ts';
import { withSavedLimits } from '../../translation/eviction-tolerations.ts';
import { silentHomeRemedy } from '../../translation/heartbeats.ts';
import { describeMissing } from '../../translation/references.ts';
import { isTunnelled, withResolver, type TunnelSettings } from '../../translation/relay.ts';
import {
  grantStatus,
  MISSING_DEPENDENCY,
  WAITING_FOR_RESOURCE_CLAIM,
  WAITING_FOR_TUNNEL,
} from '../../translation/status.ts';
import { grantedTokens, tokensIn, travellingVolumes, type Token } from '../../translation/tokens.ts';
import { within } from '../../translation/topology.ts';
import type { RemoteDeviceClaims } from '../devices/claims.ts';
import type { NetworkPolicyMirrors } from '../network-policies/mirrors.ts';
import { passageFor } from '../tunnels/passage.ts';
import { confirmClaim } from '../volumes/provisional.ts';
import { createCopy, fieldDroppedBy, PASSING } from './creation.ts';
import { withTimeLeft } from './deadline.ts';
import { meetObstacle, RECHECK_MS, reportRefusal, waitWith, type HeldUpParts } from './held-up.ts';
import { writeStatus } from './home-status.ts';

const NAMESPACE_WAIT_MS = 3000;

export interface SendingParts extends HeldUpParts {
  remotes: Remotes;
  remoteClient: RemoteClient;
  networkPolicies: NetworkPolicyMirrors;
  deviceClaims: RemoteDeviceClaims;
  tunnel: TunnelSettings;
}

/** A namespace that is being set up is given a moment, since its first pod often comes with its policy. */
async function whyUnusable({ remote: { cache }, clock }: SendingParts, namespace: string): Promise<string | undefined> {
  const exists = () => cache.namespaces.get(namespace) !== undefined;
  const isBound = () => !cache.lacksBindingIn(namespace);
  if (!exists()) await cache.namespaces.changes.untilOrAfter(exists, clock, NAMESPACE_WAIT_MS);
  if (!exists()) return `the namespace ${namespace} does not exist`;
  if (!isBound()) await cache.bindings.changes.untilOrAfter(isBound, clock, NAMESPACE_WAIT_MS);
  return isBound() ? undefined : `Spillway has no access to the namespace ${namespace}`;
}

/** A rebuilt home must not start a pod while its predecessor's pod of that name runs, on any remote. */
function whyRunningAlready({ home, remotes }: SendingParts, pod: Pod): string | undefined {
  for (const remote of remotes.values()) {
    const predecessor = home.policyFor(namespaceOf(pod), remote.cluster) && predecessorRunning(pod, remote, home.id);
    if (predecessor)
      return `a home that is silent still has a pod of this name on ${remote.name}. ${silentHomeRemedy(remote.name, predecessor)}`;
  }
  return undefined;
}

/** Creates the pod's copy, or says on the pod why not. Returns after how long to look again. */
export async function send(parts: SendingParts, pod: Pod): Promise<number | undefined> {
  try {
    return await trySending(parts, pod);
  } catch (error) {
    const { scheduler } = parts;
    // A remote that does not answer is no fault of the pod's, and may have created the copy.
    if (error instanceof UnreachableError || scheduler.reservations.get(uidOf(pod))?.phase !== 'confirmed') throw error;
    const isRefusal = error instanceof ApiError && ![409, 429].includes(error.code);
    const isLasting = isRefusal && error.code < 500 && !PASSING.test(error.message);
    scheduler.noteObstacle(pod, { kind: isLasting ? 'lasting' : 'passing', sharedBy: 'similar' });
    if (error instanceof ApiError && (isRefusal || !scheduler.reservations.get(uidOf(pod))))
      await waitWith(
        parts,
        pod,
        'RemoteRefused',
        `${error.message}. It is tried again: change the pod, or ask the remote's admin`,
      );
    throw error;
  }
}

async function trySending(parts: SendingParts, pod: Pod): Promise<number | undefined> {
  const { home, remote, scheduler, dependencies } = parts;
  const { cache } = remote;
  const client = parts.remoteClient();
  const wait = (reason: string, message: string) => meetObstacle(parts, pod, reason, message);

  const missing =
    scheduler.queue.isRequeued(pod) && home.policyFor(namespaceOf(pod), remote.cluster) && home.firstMissingOf(pod);
  if (missing) return wait(MISSING_DEPENDENCY, describeMissing(missing));

  const assignment = scheduler.assignmentOf(pod, remote);
  if (assignment.kind === 'wait')
    return assignment.refusal ? reportRefusal(parts, pod, assignment.refusal) : RECHECK_MS;
  const { eligibility, destination, nodeName, domains } = assignment;
  const namesake = whyRunningAlready(parts, pod);
  if (namesake) return wait('NameInUse', namesake);
  if (
    !remote.cluster.spec.namespace &&
    (!cache.namespaces.get(destination.namespace) || cache.lacksBindingIn(destination.namespace))
  ) {
    const cause = await whyUnusable(parts, destination.namespace);
    return cause ? wait('NoRemoteNamespace', `${cause}: see the policy's status`) : 0;
  }

  const unbound = eligibility.claims?.find(({ isBound }) => !isBound)?.claim.metadata.name;
  if (unbound) return wait('WaitingForVolume', `the claim ${unbound} is not bound yet: see its events`);

  const passage = isTunnelled(remote.cluster)
    ? passageFor(home, remote, eligibility, destination.namespace, parts.clock.nowMs())
    : undefined;
  if (passage?.kind === 'wait')
    return passage.message ? wait(WAITING_FOR_TUNNEL, passage.message) : (passage.forMs ?? RECHECK_MS);

  const tokenKeys = (tokens: Token[]) => tokens.map((token) => token.key);
  const granted = tokenKeys(tokensIn(travellingVolumes(pod.spec, destination.policy)));
  if (!sameJson(granted, tokenKeys(grantedTokens(pod)))) {
    await writeStatus(parts, pod, grantStatus(pod, granted, timestamp(parts.clock.nowMs())));
    return undefined;
  }

  const budgets = parts.home.disruptionBudgets.inNamespace(namespaceOf(pod));
  const timed = withTimeLeft(withSavedLimits(eligibility.pod), parts.clock.nowMs());
  const plain = within(copyOf(timed, destination, budgets), domains);
  const copy = passage?.resolver
    ? withResolver(plain, passage.resolver, namespaceOf(pod), parts.tunnel.clusterDomain)
    : plain;
  const node = cache.nodes.get(nodeName ?? '');
  try {
    const dropped = await fieldDroppedBy(client, copy);
    if (dropped) {
      // The scheduler now refuses this pod and its like on this remote, and says why.
      remote.connection.noteDropped(dropped);
      return RECHECK_MS;
    }
    const unprotected = await parts.networkPolicies.provide(pod, destination.namespace);
    if (unprotected) return await wait('RemoteRefused', unprotected);
    const lacking = await dependencies.provide(pod, destination.namespace);
    if (lacking) return await wait(lacking.reason, lacking.message);
    for (const { record } of eligibility.claims ?? []) if (record) await confirmClaim(parts, record);
    const awaited = await parts.deviceClaims.provide(eligibility, destination.namespace);
    if (awaited) return await wait(WAITING_FOR_RESOURCE_CLAIM, awaited);
    cache.pods.assume(await createCopy(client, node ? withNodeHint(copy, node.name, cache.inventory) : copy));
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && error.reason === 'AlreadyExists') {
      const namesake = await client.get(Pods, copy.metadata);
      if (namesake) cache.pods.assume(namesake);
      if (!namesake || cache.copies.of(uidOf(pod)).length > 0) return 0;
      return wait(
        'NameInUse',
        `another pod named ${copy.metadata.name} is still in the namespace ${destination.namespace}. This one starts when that has gone`,
      );
    }
    throw error;
  }
}
