// A first-fit oracle. It says that a workload has room only if it surely has, and may miss room that exists.
import * as names from '../../../src/api/names.ts';
import { isFinished, timeMs } from '../../../src/api/objects.ts';
import { Claims, PersistentVolumes, Pods } from '../../../src/kube/kinds.ts';
import { add, amountOf, amountsOf, exceeded, requestsOf, storageOf, sum } from '../amounts.ts';
import { hasMissedItsGang } from '../pod-groups.ts';
import {
  claimNameOf,
  claimNamesOf,
  gangKeyOf,
  isActive,
  nominatedOn,
  priorityOf,
  remoteOf,
  requiredTopologyOf,
} from '../pods.ts';
import { deviceAmountsOf, distinctClaimsOf } from '../resource-claims.ts';
import { hasResourceClaims } from '../stand-ins/device-binding.ts';
import { occupy, whyNotOn } from '../stand-ins/node-usage.ts';
import { whyClaimsWait } from '../stand-ins/volume-binding.ts';
import { clusterOffloadingOf } from '../teams.ts';
import { DeviceRoom } from './device-room.ts';
import { domainOf } from './topology.ts';

export const hasScheduler = ({ spec }) => [names.DEFAULT_SCHEDULER, names.REMOTE_PROFILE].includes(spec.schedulerName);

/** The pod's claims, each as `{ key, storage, remote }`. Only one that has been provisioned has a remote. */
function claimsOf({ home: { server } }, pod) {
  return (pod.spec.volumes ?? [])
    .filter((volume) => claimNameOf(pod, volume))
    .map((volume) => {
      const ref = { namespace: pod.metadata.namespace, name: claimNameOf(pod, volume) };
      const claim = server.get(Claims, ref) ?? volume.ephemeral?.volumeClaimTemplate;
      const remote = server.get(PersistentVolumes, { name: claim?.spec.volumeName })?.metadata.labels?.[
        names.CLUSTER_LABEL
      ];
      return { key: ref.name, storage: claim ? storageOf(claim) : Infinity, remote };
    });
}

/** Whether the remote's admission would refuse the pod's copy or one of its new claims, whatever room there is. */
export function isRefusedBy(world, { rules }, pod) {
  const isTooLarge = ({ storage, remote }) => !remote && rules.largestClaim && storage > amountOf(rules.largestClaim);
  return !!rules.refuses?.(pod) || claimsOf(world, pod).some(isTooLarge);
}

/** A workload is a list of pods. This is its place in the queue. */
const rankOf = (pods) => ({
  priority: Math.min(...pods.map(priorityOf)),
  createdMs: Math.min(...pods.map(({ metadata }) => timeMs(metadata.creationTimestamp))),
});

function mayBeAhead(first, second, isFair = false) {
  const [one, other] = [rankOf(first), rankOf(second)];
  return (
    one.priority > other.priority ||
    (one.priority === other.priority && (isFair || one.createdMs <= other.createdMs + 10_000))
  );
}

/** The room of all clusters at one moment. `waiting` lists every workload that has no node. */
export class Room {
  #world;
  #waiting;
  #pods;

  constructor(world, waiting) {
    this.#world = world;
    this.#waiting = waiting;
    this.#pods = world.home.list(Pods).filter((pod) => !isFinished(pod));
  }

  /** A cluster that has room for all of the pods, which have no node yet. `only` names the one that they must go to. */
  clusterFor(pods, only) {
    const { clusters, home } = this.#world;
    if (pods.some((pod) => pod.spec.volumes && whyClaimsWait(home.server, pod))) return undefined;
    if (!pods.every((pod) => hasResourceClaims(home.server, pod))) return undefined;
    const strategy = this.#world.policyOf(pods[0].metadata.namespace)?.spec.podOffloadingStrategy ?? 'Local';
    const mustLeave =
      strategy === 'Remote' || pods.some((pod) => claimNamesOf(pod).length > 0 || pod.spec.runtimeClassName);
    const mayLeave = strategy !== 'Local' && !pods.some((pod) => hasMissedItsGang(this.#world, pod));
    const isOpen = (cluster) => (cluster === home ? !mustLeave : mayLeave && this.#admits(cluster, pods));
    return clusters.find(
      (cluster) =>
        (only ?? cluster.name) === cluster.name &&
        isOpen(cluster) &&
        this.#nodeSetsFor(cluster, pods).some((nodes) => this.#packs(cluster, nodes, pods)),
    );
  }

  /** Whether any budget lacks room for the pods, or is kept for a workload ahead of them. */
  isAnyBudgetSpent(pods) {
    return this.#world.remotes.some((remote) => this.#isBudgetSpent(remote, pods));
  }

  #admits(remote, pods) {
    const world = this.#world;
    const { avoided = [] } = world.remoteCluster(remote.name)?.status ?? {};
    if (remote.link.outage || avoided.some(({ until }) => timeMs(until) > world.clock.nowMs)) return false;
    const isBarred = (pod) =>
      isRefusedBy(world, remote, pod) ||
      (pod.spec.resourceClaims && remote.rules.devicesApi) ||
      claimsOf(world, pod).some((claim) => (claim.remote ?? remote.name) !== remote.name);
    if (pods.some(isBarred) || this.#isBudgetSpent(remote, pods)) return false;
    return !exceeded(
      this.#demandOf(pods),
      this.#usedBy(pods, remote.name, pods[0].metadata.namespace),
      amountsOf(remote.rules.quota),
    );
  }

  #demandOf(pods) {
    const claims = new Map(pods.flatMap((pod) => claimsOf(this.#world, pod)).map((claim) => [claim.key, claim]));
    return sum([
      ...pods.map(requestsOf),
      deviceAmountsOf(distinctClaimsOf(this.#world.home.server, pods)),
      ...[...claims.values()].map(({ remote, storage }) => (remote ? {} : { storage })),
    ]);
  }

  /** Whether the pod may hold room on the remote. A pod of an absent scheduler keeps its room once its gate is lifted. */
  #mayHold(pod, remote) {
    const known = remoteOf(pod) ?? nominatedOn(pod);
    if (known || pod.spec.nodeName) return !!known && known === (remote ?? known);
    const isReleased = !hasScheduler(pod) && !pod.spec.schedulingGates?.length;
    return isReleased && JSON.stringify(pod.spec.affinity ?? {}).includes(names.virtualNodeName(remote ?? ''));
  }

  /** What the other pods and the volumes take, on one remote or all, and of one namespace, of several or of all. */
  #usedBy(own, remote, namespace) {
    const isInScope = (name) => [namespace ?? name].flat().includes(name);
    const holders = this.#pods.filter(
      (pod) => !own.includes(pod) && this.#mayHold(pod, remote) && isInScope(pod.metadata.namespace),
    );
    const volumes = this.#world.home
      .list(PersistentVolumes)
      .filter(
        ({ metadata, spec }) =>
          (!remote || metadata.labels?.[names.CLUSTER_LABEL] === remote) && isInScope(spec.claimRef?.namespace),
      );
    const charged = volumes.map(({ metadata, spec }) => ({
      storage: amountOf(metadata.annotations?.[names.REQUESTED_ANNOTATION] ?? spec.capacity.storage),
    }));
    return sum([this.#demandOf(holders), ...charged]);
  }

  #isBudgetSpent(remote, pods) {
    const { namespace } = pods[0].metadata;
    const world = this.#world;
    const team = clusterOffloadingOf(world, namespace);
    const members = [...world.offloaded].filter((other) => clusterOffloadingOf(world, other) === team);
    const { budget: remotes, sharing } = world.remoteCluster(remote.name)?.spec ?? {};
    const budgets = [
      { budget: world.policyOf(namespace)?.spec.budget, scope: [undefined, namespace] },
      { budget: team?.spec.sharedBudget, scope: [undefined, members] },
      { budget: remotes, scope: [remote.name, undefined], isFair: sharing === 'Fair' },
    ];
    return budgets.some(({ budget, scope, isFair }) => {
      if (!budget) return false;
      const [limits, used] = [amountsOf(budget), this.#usedBy(pods, ...scope)];
      const waitsAhead = (other) =>
        [scope[1] ?? other[0].metadata.namespace].flat().includes(other[0].metadata.namespace) &&
        mayBeAhead(other, pods, isFair) &&
        exceeded(this.#demandOf(other), used, limits) &&
        !exceeded(this.#demandOf(other), {}, limits);
      return exceeded(this.#demandOf(pods), used, limits) || this.#waiting.some(waitsAhead);
    });
  }

  /** The pods must all fit one of these sets: all nodes, or each domain that their gang may take. */
  #nodeSetsFor(cluster, [pod]) {
    const nodes = cluster.usage.nodes.filter(({ isVirtual }) => !isVirtual);
    const key = gangKeyOf(pod) && requiredTopologyOf(pod);
    if (!key) return [nodes];
    const placed = this.#world.gangs.get(gangKeyOf(pod)).find((member) => isActive(member) && member.spec.nodeName);
    const domains = placed ? [domainOf(this.#world, placed)] : new Set(nodes.map(({ labels }) => labels[key]));
    return [...domains].filter(Boolean).map((domain) => nodes.filter(({ labels }) => labels[key] === domain));
  }

  /** Under Fair sharing, room may be kept on any one node for a larger pod or gang that is ahead of these. */
  #mayBeKept(cluster, pods) {
    if (this.#world.remoteCluster(cluster.name)?.spec.sharing !== 'Fair') return {};
    const totalOf = (workload) => sum(workload.map(requestsOf));
    const cpuOf = (workload) => totalOf(workload).cpu;
    const isLarger = (other) => other[0] !== pods[0] && cpuOf(other) > requestsOf(pods[0]).cpu;
    const ahead = this.#waiting.filter((other) => isLarger(other) && mayBeAhead(other, pods, true));
    const [largest] = ahead.sort((first, second) => cpuOf(second) - cpuOf(first));
    return largest ? totalOf(largest) : {};
  }

  #packs(cluster, candidates, pods) {
    const isHome = cluster === this.#world.home;
    // The node of a reservation cannot be seen from outside, so such a pod is taken to hold room on every node.
    const isUnplaced = (pod) =>
      !pods.includes(pod) && this.#mayHold(pod, cluster.name) && !cluster.copies.first(pod.metadata.uid)?.spec.nodeName;
    const unplaced = isHome ? [] : this.#pods.filter((pod) => isActive(pod) && isUnplaced(pod));
    const held = sum([...unplaced.map(requestsOf), this.#mayBeKept(cluster, pods)]);
    const nodes = candidates.map((node) => ({
      ...node,
      used: add({ ...node.used }, held),
      pods: new Map(node.pods),
      repellers: new Map(node.repellers),
    }));
    const remoteNamespace = this.#world.policyOf(pods[0].metadata.namespace)?.status?.remoteNamespaceName;
    const asThere = ({ metadata, spec }) => ({
      metadata: { ...metadata, namespace: isHome ? metadata.namespace : remoteNamespace },
      // The only node affinity that a simulated pod has is what Spillway has added to steer it at home.
      spec: { ...spec, affinity: { podAntiAffinity: spec.affinity?.podAntiAffinity } },
    });
    for (const pod of unplaced
      .filter(({ metadata }) => metadata.namespace === pods[0].metadata.namespace)
      .map(asThere)) {
      for (const node of nodes) node.pods.set(pod.metadata.uid, pod);
    }
    const devices = new DeviceRoom(this.#world, cluster, unplaced);
    return pods.every((pod) => {
      const there = asThere(pod);
      const node = nodes.find((each) => !whyNotOn(there, each) && devices.take(pod, each.name));
      if (node) occupy(node, there);
      return node;
    });
  }
}
