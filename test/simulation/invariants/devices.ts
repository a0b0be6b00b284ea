// What must hold of ResourceClaims. That no device is promised twice is checked with the other room, in safety.ts, and the
// pods that share a claim are checked as a group, in needs.ts.
import { HOME_LABEL, HOME_NAMESPACE } from '../../../src/api/names.ts';
import { isFinished } from '../../../src/api/objects.ts';
import { Pods, ResourceClaims } from '../../../src/kube/kinds.ts';
import { gotPastWebhook, homeUidOf, isActive, isDeleted, remoteOf } from '../pods.ts';
import { allocatedNodeOf, distinctClaimsOf, resourceClaimsOf } from '../resource-claims.ts';
import { matchDevices } from '../stand-ins/device-allocator.ts';
import { hasResourceClaims } from '../stand-ins/device-binding.ts';

const nameOf = (object) => object.metadata.name;
const usersOf = (cluster, claim) =>
  cluster.list(Pods, claim.metadata.namespace).filter((pod) => resourceClaimsOf(cluster.server, pod).includes(claim));

/**
 * Whether no choice of the node's devices could serve the copy beside the others. Which ones the scheduler really gave
 * them does not count, nor does a claim that it allocated elsewhere, since Spillway may not have seen either yet.
 */
export function lacksDevices({ server, devices }, nodeName, copy, others) {
  const isWantedHere = (claim) => (allocatedNodeOf(claim) ?? nodeName) === nodeName;
  const earlier = distinctClaimsOf(server, others).filter(isWantedHere);
  const added = distinctClaimsOf(server, [copy]).filter((claim) => !allocatedNodeOf(claim) && !earlier.includes(claim));
  if (added.length === 0 || matchDevices(devices.needsOf([...earlier, ...added]), devices.on(nodeName))) return false;
  // The scheduler may have given one claim what only another could use. A device that is then left over is promised to nobody.
  const areFreeFor = (claims) => matchDevices(devices.needsOf(claims), devices.freeOn(nodeName));
  return !areFreeFor([...earlier.filter((claim) => !allocatedNodeOf(claim) && areFreeFor([claim])), ...added]);
}

function watchHomeClaims(world) {
  const { home } = world;
  const report = (pod, claim) =>
    world.violate(
      'home-claim-allocated',
      `${nameOf(pod)} is on ${remoteOf(pod)}, and its claim ${nameOf(claim)} has devices of ${allocatedNodeOf(claim)}`,
      [nameOf(pod), nameOf(claim)],
    );
  home.server.on(Pods, (pod, previous) => {
    if (!pod?.spec.resourceClaims || previous?.spec.nodeName || !remoteOf(pod)) return;
    const claim = resourceClaimsOf(home.server, pod).find(allocatedNodeOf);
    if (claim && isAnswerableFor(claim)) report(pod, claim);
  });
  home.server.on(ResourceClaims, (claim, previous) => {
    if (!allocatedNodeOf(claim) || allocatedNodeOf(previous) || !isAnswerableFor(claim)) return;
    const pod = usersOf(home, claim).find((each) => remoteOf(each) && !isFinished(each));
    if (pod) report(pod, claim);
  });

  /** Nothing keeps home's scheduler from a pod that got past the webhook, and so from a claim that it shares. */
  function isAnswerableFor(claim) {
    const users = usersOf(home, claim);
    return users.length === 1 || !users.some(gotPastWebhook);
  }
}

export function watchDevices(world) {
  watchHomeClaims(world);
  for (const { name, server } of world.remotes) {
    server.on(Pods, (copy, previous) => {
      const pod = !previous && world.homePods.first(homeUidOf(copy));
      if (!isActive(pod) || !pod.spec.resourceClaims) return;
      if (
        copy.spec.resourceClaims?.length !== pod.spec.resourceClaims.length ||
        !resourceClaimsOf(server, copy).every(Boolean)
      )
        world.violate('copy-before-claim', `${nameOf(copy)} was sent to ${name} without its claims`, [nameOf(copy)]);
    });
  }
}

/** The complaints about a remote's claims, once all has had time to settle. */
export function judgeResourceClaims(world, remote) {
  const complaint = (name, object, message) => ({
    name,
    subject: nameOf(object),
    message: `${message} on ${remote.name}`,
  });
  const awaitsCopy = (pod) =>
    pod.spec.resourceClaims && isActive(pod) && remoteOf(pod) === remote.name && !remote.copies.first(pod.metadata.uid);
  const isNeeded = (claim) =>
    usersOf(remote, claim).length > 0 || world.home.list(Pods, claim.metadata.labels[HOME_NAMESPACE]).some(awaitsCopy);
  return [
    ...remote
      .list(ResourceClaims)
      .filter((claim) => claim.metadata.labels?.[HOME_LABEL] && (isDeleted(claim) || !isNeeded(claim)))
      .map((claim) =>
        complaint('resource-claim-left', claim, isDeleted(claim) ? 'is deleted, and stays' : 'serves no pod'),
      ),
    ...remote
      .pods()
      .filter((copy) => homeUidOf(copy) && isActive(copy) && !hasResourceClaims(remote.server, copy))
      .map((copy) => complaint('copy-lacks-claim', copy, 'has lost its claim')),
  ];
}
