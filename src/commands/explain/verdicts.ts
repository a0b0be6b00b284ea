import { HOME } from '../../api/names.ts';
import type { Pod } from '../../api/objects.ts';
import type { Remote } from '../../cache/remote.ts';
import type { Decision } from '../../placement/decide.ts';
import { withDevices } from '../../placement/devices/charges.ts';
import type { GivenDevices } from '../../placement/devices/given.ts';
import type { Eligibility } from '../../placement/eligibility.ts';
import { demandsAtHome, fitAtHome } from '../../placement/home-fit.ts';
import type { Inventory } from '../../placement/inventory/inventory.ts';
import { totalRequests } from '../../placement/packing/pod-sets.ts';
import { hourlyPriceOf } from '../../placement/prices.ts';
import { preemptionHelps, remedyOf } from '../../placement/reasons.ts';
import {
  gangWorkload,
  podWorkload,
  sizeOf,
  type Placement,
  type PodSet,
  type RemoteRefusal,
} from '../../placement/workload.ts';
import type { Supposition } from '../../scheduler/scheduler.ts';
import type { Domains } from '../../translation/topology.ts';
import { admitPod, type Admission } from '../../webhook/pods.ts';
import { hasExtender, type Snapshot } from './snapshot.ts';

export interface ClusterVerdict {
  name: string;
  /** A remote may be named "home" too. */
  remote: boolean;
  fits: boolean;
  /** 1 is where the pod would go. */
  rank?: number;
  /** Unset if an autoscaler must add the node first. */
  node?: string;
  reason: string;
  message: string;
  /** What would help, unless the message says that itself. */
  remedy?: string;
  /** The refusal would be lifted if other pods there ended. */
  lacksRoom?: true;
  /** Of the pod, or of the whole gang. It is set for a remote that fits and has prices. */
  hourlyPrice?: number;
  /** For a gang or a workload of several pods: how many of them this cluster alone has room for. */
  room?: number;
  /** What its ResourceClaims would get there. */
  devices?: GivenDevices[];
  /** The topology domains that a gang would get there. */
  domains?: Domains;
}

export interface Assessment {
  /** Those that fit, the best first, and then the rest. */
  clusters: ClusterVerdict[];
  placements: Placement[];
  summary: string;
  /** It is set if nothing fits now, but room would be made. */
  preemption?: { remote: string; pods: number };
}

/** The pods that are judged together. */
export interface Group {
  members: PodSet[];
  isGang: boolean;
}

const physicalPin = ({ pod, pinnedTo }: Eligibility) => (pinnedTo ? undefined : pod.spec.nodeName || undefined);

function describeHome(eligibility: Eligibility, inventory: Inventory, { devicesOf }: Supposition): ClusterVerdict {
  const home = { name: 'home', remote: false };
  const pin = eligibility.homeRefusalNow ? undefined : physicalPin(eligibility);
  if (pin && !inventory.nodes.has(pin))
    return { ...home, fits: false, reason: 'noNodes', message: `spec.nodeName names ${pin}, which does not exist` };
  if (pin)
    return {
      ...home,
      fits: true,
      node: pin,
      reason: 'nodeName',
      message: `spec.nodeName binds it to ${pin}, unjudged`,
    };
  const choice = fitAtHome(eligibility, inventory);
  if ('reason' in choice) return { ...home, fits: false, ...choice };
  const { node } = choice;
  const devices = devicesOf([{ info: demandsAtHome(eligibility, inventory), node }], inventory);
  return { ...home, fits: true, node: node.name, reason: 'fits', message: `${node.name} has room`, devices };
}

const describeRefusal = (refusal: RemoteRefusal): ClusterVerdict => ({
  name: refusal.remote,
  remote: true,
  fits: false,
  reason: refusal.reason,
  message: refusal.message,
  remedy: remedyOf(refusal),
  ...(preemptionHelps(refusal) && { lacksRoom: true }),
});

function describePlacement(
  { remote, node: { name, template }, assignments, domains }: Placement,
  { home, remotes }: Snapshot,
  { devicesOf }: Supposition,
  isGang: boolean,
): ClusterVerdict {
  const { spec } = home.clusters.get(remote) ?? {};
  const pods = assignments.flat().map(({ info }) => ({ info, count: 1 }));
  const requests = withDevices(totalRequests(pods), pods, () => false);
  const devices = devicesOf(assignments.flat(), (remotes.get(remote) as Remote).cache.inventory);
  const hourlyPrice = spec?.prices && hourlyPriceOf(requests, spec.prices);
  const base = { name: remote, remote: true, fits: true, hourlyPrice, devices, domains };
  const cost = `cost ${spec?.cost}${hourlyPrice === undefined ? '' : `, hourly price ${hourlyPrice}`}`;
  if (isGang) {
    const planned = new Set(assignments.flat().flatMap(({ node }) => (node.template === undefined ? [] : node.name)))
      .size;
    return planned > 0
      ? {
          ...base,
          reason: 'scaleUp',
          message: `every member fits if its autoscaler adds ${planned} more nodes; ${cost}`,
        }
      : { ...base, reason: 'fits', message: `it has room for every member; ${cost}` };
  }
  if (template === undefined) return { ...base, node: name, reason: 'fits', message: `${name} has room; ${cost}` };
  return {
    ...base,
    reason: 'scaleUp',
    message: `its autoscaler can add a node like nodeTemplates[${template}]; ${cost}`,
  };
}

/** Why the webhook would keep the pod from ever reaching `decide`. */
function whyNeverDecided(eligibility: Eligibility, admission: Admission): string | undefined {
  const { pod, homeRefusal, remoteRefusal } = eligibility;
  const pin = physicalPin(eligibility);
  if (pin) return `spec.nodeName names the physical node ${pin}`;
  if ('denial' in admission) return 'home would refuse to create the pod';
  if (homeRefusal || remoteRefusal || hasExtender(pod)) return undefined;
  return `the pod may run at home, and its scheduler ${pod.spec.schedulerName} does not call Spillway's extender`;
}

function summaryOf([best, ...rest]: ClusterVerdict[], { policy, parallelism }: Eligibility, group?: Group): string {
  const it = group?.isGang ? 'the whole gang' : 'it';
  if (!best?.fits) return `${it} would stay Pending: no cluster can take it now`;
  const where = best.remote ? `${it} would go to ${best.name}` : `${it} would run at home`;
  if (parallelism && best.room === parallelism)
    return `${where}, which has room for all ${parallelism} pods of the Job`;
  const hadChoice = rest.some((other) => other.fits && other.remote !== best.remote);
  return hadChoice ? `${where}, as the policy's preference is ${policy?.spec.preference}` : where;
}

/** How many of the pods each cluster has room for, by the decision about all of them. */
function roomFinder({ refusals }: Decision, { members }: Group): (cluster: string) => number {
  return (cluster) => {
    const refusal = refusals.find(({ remote }) => remote === cluster);
    return refusal ? (refusal.fitting ?? 0) : sizeOf(members);
  };
}

function describeHomeForGang(decision: Decision, inventory: Inventory, { devicesOf }: Supposition): ClusterVerdict {
  const { assignments = [], domains } = decision.kind === 'home' ? decision : {};
  const refusal = decision.refusals.find(({ remote }) => remote === HOME);
  const { reason, message } = refusal ?? { reason: 'fits', message: 'its nodes have room for every member' };
  return {
    name: 'home',
    remote: false,
    fits: !refusal,
    reason,
    message,
    devices: devicesOf(assignments.flat(), inventory),
    domains,
  };
}

/** What the webhook and the scheduler would make of a pod that is not bound yet, and of the pods that come with it. */
export function place(
  snapshot: Snapshot,
  supposition: Supposition,
  pod: Pod,
  eligibility: Eligibility,
  group?: Group,
): Assessment {
  const { inventory } = snapshot.home;
  const all = supposition.remotes;
  const admission = admitPod(pod, eligibility, { schedulerName: undefined, earlier: undefined, nowMs: 0, hasExtender });
  const message = whyNeverDecided(eligibility, admission);
  const remotes = message ? [] : all;
  const together = group && gangWorkload(group.members);
  const whole = together && supposition.decide(together, pod, { hasRoomAtHome: false, home: inventory, remotes });
  const asGang = group?.isGang ? whole : undefined;
  const home = asGang
    ? describeHomeForGang(asGang, inventory, supposition)
    : describeHome(eligibility, inventory, supposition);
  const decision = asGang ?? supposition.decidePod(pod, eligibility, { hasRoomAtHome: home.fits, remotes });
  const { placements } = decision;
  const refusals = message
    ? all.map(({ cluster }) => ({ remote: cluster.metadata.name, reason: 'policy' as const, message }))
    : decision.refusals.filter(({ remote }) => remote !== HOME);

  const ranked = placements.map((placement) => describePlacement(placement, snapshot, supposition, !!asGang));
  const fitting = (decision.kind === 'home' ? [home, ...ranked] : [...ranked, home]).filter(({ fits }) => fits);
  const roomIn = group && whole && roomFinder(whole, group);
  const clusters = [
    ...fitting.map((verdict, index) => ({ ...verdict, rank: index + 1 })),
    ...(home.fits ? [] : [home]),
    ...refusals.map(describeRefusal),
  ].map((verdict) => ({
    ...verdict,
    room: roomIn && (verdict.remote && message ? 0 : roomIn(verdict.remote ? verdict.name : HOME)),
  }));
  if ('denial' in admission) return { clusters, placements, summary: `it would be refused: ${admission.denial}` };
  const workload = asGang && together ? together : podWorkload(eligibility);
  const plan = decision.kind === 'wait' ? supposition.planPreemption(workload, pod, decision.refusals) : undefined;
  const preemption = plan && {
    remote: plan.placement.remote,
    pods: plan.victims.flatMap((victim) => victim.pods).length,
  };
  const summary = preemption
    ? `it would go to ${preemption.remote}, once ${describeVictims(preemption.pods)}`
    : summaryOf(clusters, eligibility, group);
  return { clusters, placements, summary, preemption };
}

function describeVictims(pods: number): string {
  if (pods === 0) return 'the pods that are stopping there have gone';
  return pods === 1
    ? '1 pod of lower priority has been preempted'
    : `${pods} pods of lower priority have been preempted`;
}
