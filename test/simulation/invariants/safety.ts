// What must hold after every write. Each check runs only on the change that could break it.
import { HOME_NAMESPACE } from '../../../src/api/names.ts';
import { conditionOf, isFinished, isReplaceable, timeMs } from '../../../src/api/objects.ts';
import { Claims, PersistentVolumes, Pods } from '../../../src/kube/kinds.ts';
import { add, amountsOf, exceeded, lacking, requestsOf, storageOf, sum } from '../amounts.ts';
import { toMs } from '../builders.ts';
import { Grouping } from '../grouping.ts';
import { gangKeyOf, homeUidOf, isActive, isDeleted, isTrue, preferredNodeOf, remoteOf } from '../pods.ts';
import { deviceAmountsOf, distinctClaimsOf } from '../resource-claims.ts';
import { lacksDevices } from './devices.ts';

const nameOf = (object) => object.metadata.name;
const enters = (phase, pod, previous) => pod?.status.phase === phase && previous?.status.phase !== phase;

/** A pod starts at most one copy, and succeeds only if a copy that nobody interrupted has succeeded. */
function watchRuns(world) {
  const runs = new Map();
  const runOf = (uid) => runs.get(uid) ?? runs.set(uid, {}).get(uid);
  for (const remote of world.remotes) {
    remote.server.on(Pods, (copy, previous) => {
      const uid = copy && homeUidOf(copy);
      if (!uid || remote.server.isRestoring) return;
      // A run is remembered beyond its pod's life, since a restore may bring the pod back.
      const [pod, run] = [world.homePods.first(uid), runOf(uid)];
      if (enters('Running', copy, previous)) {
        const isRestored = world.home.server.wasRestored && !pod?.spec.nodeName;
        const ranElsewhere = pod && remoteOf(pod) !== remote.name && !isRestored;
        if (ranElsewhere || (pod && run.hasStarted && !isReplaceable(pod)))
          world.violate('ran-twice', `${nameOf(pod)} started again, on ${remote.name}`, [nameOf(pod)]);
        run.hasStarted = true;
      }
      // A pod that is deleted at home ends with its own exit code, as it would in one cluster.
      if (isDeleted(copy) && isActive(previous) && pod && !isDeleted(pod)) run.lostCopy = copy.metadata.uid;
      if (enters('Succeeded', copy, previous) && run.lostCopy !== copy.metadata.uid) run.hasSucceeded = true;
    });
  }
  world.home.server.on(Pods, (pod, previous) => {
    if (!pod || world.home.server.isRestoring) return;
    if (enters('Running', pod, previous) && !remoteOf(pod) && runs.get(pod.metadata.uid)?.hasStarted)
      world.violate('ran-twice', `${nameOf(pod)} started again, at home`, [nameOf(pod)]);
    if (previous && isFinished(previous) && pod.status.phase !== previous.status.phase)
      world.violate(
        'finished-pod-changed',
        `${nameOf(pod)} went from ${previous.status.phase} to ${pod.status.phase}`,
        [nameOf(pod)],
      );
    if (enters('Succeeded', pod, previous) && remoteOf(pod) && !runOf(pod.metadata.uid).hasSucceeded)
      world.violate('lost-copy-succeeded', `${nameOf(pod)} succeeded, although no copy finished its work`, [
        nameOf(pod),
      ]);
  });
}

/**
 * A copy is never sent to a node that Spillway's other copies fill. The remote's own pods do not count, nor do copies
 * that its scheduler put on another node than Spillway meant, since Spillway may not have seen those yet. Nor does a
 * copy that no scheduler has tried by the end of its `pendingTimeout`.
 */
function watchRoom(world, remote) {
  const meantFor = new Grouping(remote.server, Pods, (copy) => {
    const node = homeUidOf(copy) && isActive(copy) && preferredNodeOf(copy);
    return (copy.spec.nodeName ?? node) === node && node;
  });
  remote.server.on(Pods, (copy, previous) => {
    const node = !previous && homeUidOf(copy) && remote.usage.get(preferredNodeOf(copy));
    if (!node || !isActive(world.homePods.first(homeUidOf(copy)))) return;
    const timeoutMs = toMs(world.remoteCluster(remote.name)?.spec.pendingTimeout ?? Infinity);
    const isPassedOver = ({ metadata, status }) =>
      !conditionOf({ status }, 'PodScheduled')?.reason?.startsWith('Unschedulable') &&
      world.clock.nowMs > timeMs(metadata.creationTimestamp) + timeoutMs;
    const isOwedRoom = (other) =>
      other !== copy &&
      (other.spec.nodeName || (isActive(world.homePods.first(homeUidOf(other))) && !isPassedOver(other)));
    const others = meantFor.get(node.name).filter(isOwedRoom);
    const resource = lacking(requestsOf(copy), sum(others.map(requestsOf)), node.allocatable);
    const report = (name, what) => {
      const unbound = others.filter(({ spec }) => !spec.nodeName).map(nameOf);
      const message = `${nameOf(copy)} was sent to ${node.name}, whose ${what} taken by ${others.length} other copies`;
      world.violate(name, message, [nameOf(copy), ...unbound]);
    };
    if (resource) report('room-promised-twice', `${resource} is`);
    if (copy.spec.resourceClaims && lacksDevices(remote, node.name, copy, others))
      report('device-promised-twice', 'devices are');
  });
}

function checkBudgets(world, remote, namespace, object, wanted, usedBy) {
  const budgets = [
    [
      `the namespace ${namespace}`,
      world.policyOf(namespace),
      () => sum(world.remotes.map((each) => usedBy(each, namespace))),
    ],
    [`the remote ${remote.name}`, world.remoteCluster(remote.name), () => usedBy(remote)],
  ];
  for (const [owner, holder, used] of budgets) {
    // The total includes the object itself by now.
    const resource = holder?.spec.budget && exceeded(wanted, add(used(), wanted, -1), amountsOf(holder.spec.budget));
    if (resource)
      world.violate('budget-exceeded', `${nameOf(object)} takes ${owner} over its budget of ${resource}`, [
        nameOf(object),
      ]);
  }
}

/** A budget covers the unfinished copies of unfinished pods, and the volumes that home still knows of. */
function watchBudgets(world) {
  const totals = new Map();
  const totalOf = (remote, namespace = '') => {
    const key = `${remote.name}/${namespace}`;
    return totals.get(key) ?? totals.set(key, {}).get(key);
  };
  const charges = new Map();
  const charge = ({ remote, namespace, requests }, times) => {
    add(totalOf(remote), requests, times);
    add(totalOf(remote, namespace), requests, times);
  };
  const discharge = (uid) => {
    if (charges.has(uid)) charge(charges.get(uid), -1);
    charges.delete(uid);
  };
  world.home.server.on(Pods, (pod, previous) => (!pod || isFinished(pod)) && discharge((pod ?? previous).metadata.uid));

  const homeClaims = new Grouping(world.home.server, Claims, (claim) => claim.metadata.uid);
  const isKnown = (claim) =>
    homeClaims.first(homeUidOf(claim)) ?? world.home.server.get(PersistentVolumes, { name: `pvc-${homeUidOf(claim)}` });
  const namespaceOf = (claim) => claim.metadata.labels?.[HOME_NAMESPACE];
  const storageUsed = (remote, namespace) => {
    const claims = remote
      .list(Claims)
      .filter((claim) => isKnown(claim) && (!namespace || namespaceOf(claim) === namespace));
    return sum(claims.map((claim) => ({ storage: storageOf(claim) })));
  };

  /** A claim counts once, however many copies share it. */
  const chargedClaims = (remote, namespace, except) => {
    const entries = [...charges.values()].filter(
      (each) => each !== except && each.remote === remote && (namespace ?? each.namespace) === each.namespace,
    );
    return distinctClaimsOf(
      remote.server,
      entries.map(({ copy }) => copy),
    );
  };
  const checkDevices = (entry) => {
    const { remote, namespace, copy } = entry;
    const earlier = chargedClaims(remote, namespace, entry);
    const wanted = deviceAmountsOf(distinctClaimsOf(remote.server, [copy]).filter((claim) => !earlier.includes(claim)));
    checkBudgets(world, remote, namespace, copy, wanted, (...scope) => deviceAmountsOf(chargedClaims(...scope)));
  };

  for (const remote of world.remotes) {
    remote.server.on(Pods, (copy, previous) => {
      const uid = homeUidOf(copy ?? previous);
      if (!copy || isFinished(copy)) return discharge(uid);
      const pod = uid && !previous && world.homePods.first(uid);
      if (!isActive(pod) || charges.has(uid)) return;
      const entry = { remote, copy, namespace: pod.metadata.namespace, requests: requestsOf(copy) };
      charges.set(uid, entry);
      charge(entry, 1);
      checkBudgets(world, remote, entry.namespace, copy, entry.requests, (...scope) => ({ ...totalOf(...scope) }));
      if (copy.spec.resourceClaims) checkDevices(entry);
    });
    remote.server.on(Claims, (claim, previous) => {
      const storage = claim && isKnown(claim) ? storageOf(claim) - (previous ? storageOf(previous) : 0) : 0;
      if (storage > 0) checkBudgets(world, remote, namespaceOf(claim), claim, { storage }, storageUsed);
    });
  }
}

/** Members that are being stopped belong to a gang that is over, so a new one may form elsewhere beside them. */
function watchGangs(world) {
  const stays = (pod) => pod.spec.nodeName && isActive(pod) && !isTrue(pod, 'DisruptionTarget');
  world.home.server.on(Pods, (pod, previous) => {
    const key = pod && !previous?.spec.nodeName && stays(pod) && gangKeyOf(pod);
    const other = key && world.gangs.get(key).find((member) => stays(member) && remoteOf(member) !== remoteOf(pod));
    if (!other) return;
    const message = `${nameOf(pod)} was bound to ${pod.spec.nodeName}, and ${nameOf(other)} is on ${other.spec.nodeName}`;
    world.violate('gang-split', message, [nameOf(pod), nameOf(other)]);
  });
}

export function watchSafety(world) {
  watchRuns(world);
  for (const remote of world.remotes) watchRoom(world, remote);
  watchBudgets(world);
  watchGangs(world);
}
