import { LEADER_LEASE } from '../api/names.ts';
import type { Pod } from '../api/objects.ts';
import { outsideUrlOf } from '../cache/credential.ts';
import { HomeCache } from '../cache/home-cache.ts';
import { createRemote } from '../cache/remote.ts';
import { connectRemotes, trackRemotes } from '../cache/remotes.ts';
import { runRejoining, whileRejoined } from '../controllers/binding/rejoining.ts';
import { LeaderLink, type ReplicaCredential } from '../extender/forwarding.ts';
import type { Logger } from '../telemetry/logger.ts';
import { Verbs } from '../extender/verbs.ts';
import { KubeClient, uncompressed, type Outcome } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import { ControllerRunner } from '../kube/controller.ts';
import { Election, timingFor } from '../kube/election.ts';
import { EventRecorder } from '../kube/events.ts';
import { faultReporter } from '../kube/faults.ts';
import type { Access } from '../kube/kubeconfig.ts';
import { pause, whenAborted } from '../kube/pause.ts';
import type { Connect } from '../kube/transport.ts';
import { Scheduler } from '../scheduler/scheduler.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { reviewersOf, type Reviewers } from '../webhook/reviews.ts';
import { reportCaches, reportScheduling } from './gauges.ts';
import { runControllers } from './leader.ts';
import { meetHome } from './meeting.ts';
import { extenderSchedulersOf, kubeletOptionsOf, type ServiceOptions } from './options.ts';

/** All that a replica takes from the world around it. The simulator gives it a world of its own. */
export interface Surroundings {
  access: Access;
  clock: Clock;
  connect: Connect;
  metrics: Metrics;
  log: Logger;
  /** What the replicas know each other by, once it has been issued. */
  credential: () => ReplicaCredential | undefined;
  /** Hears what the replica is waiting for while it starts. */
  report: (obstacle: string) => void;
}

export interface Replica {
  home: HomeCache;
  homeClient: KubeClient;
  runner: ControllerRunner;
  reviewers: Reviewers;
  verbs: Verbs;
  /** What the other replicas may ask of this one, while it leads. */
  scheduler: () => Pick<Scheduler, 'filter' | 'rank'> | undefined;
  /**
   * Stands for election under that identity and URL. `ended` resolves when the replica has been stopped and has handed
   * over, and rejects if one of its parts fails.
   */
  run(identity: string, url: string): { election: Election; ended: Promise<unknown> };
}

/**
 * Builds one replica, apart from the ports that it listens on, and resolves once it has read home's resources.
 * `stop` begins the hand-over, and `signal` ends everything.
 */
export async function buildReplica(
  surroundings: Surroundings,
  options: ServiceOptions,
  stop: AbortSignal,
  signal: AbortSignal,
): Promise<Replica | undefined> {
  const { access, clock, connect, metrics, log, report } = surroundings;
  const observing = (remote: string) => (method: string, code: Outcome) =>
    metrics.count('api_requests_total', { remote, method, code: String(code) });
  const homeClient = new KubeClient(connect(uncompressed(access)), { clock, signal, observe: observing('') });
  const met = await meetHome(homeClient.with({ signal: stop }), surroundings, stop);
  if (!met) return undefined;

  // Every replica keeps the caches of all the clusters.
  report("reading home's resources");
  const events = new EventRecorder(homeClient, log);
  const reportFault = faultReporter(events, metrics, log);
  const runner = new ControllerRunner(clock, log, metrics, reportFault);
  const home = new HomeCache({ id: met.id, namespace: options.namespace, url: outsideUrlOf(access), log, reportFault });
  const tasks = [home.run(homeClient, signal), events.run(signal)];
  await home.whenSynced(stop);
  if (stop.aborted) return undefined;
  const common = { home, homeClient, clock, connect, events, metrics, log, reportFault, runner };
  const allowLocalAccess = options.allowKubeconfigExec ?? false;
  const remotes = trackRemotes(home, (cluster) =>
    createRemote(cluster, { ...common, allowLocalAccess, observe: observing(cluster.metadata.name) }),
  );
  reportCaches(home, remotes, metrics, clock);
  tasks.push(connectRemotes(remotes, runner, signal));

  // Every replica answers the webhooks and the extender.
  let scheduler: Scheduler | undefined;
  let election: Election | undefined;
  const hasExtender = extenderSchedulersOf(options);
  // The webhook and the extender have a link each, so that a timeout in a burst of admissions does not cut off the other.
  const linkToLeader = () =>
    new LeaderLink({ ...surroundings, scheduler: () => scheduler, leader: () => election?.otherLeader });
  const { schedulerName, daemonSetController: daemonSetControllers = [] } = options;
  const reviewers = reviewersOf(
    { ...common, remotes, leader: linkToLeader() },
    { schedulerName: schedulerName || undefined, hasExtender, daemonSetControllers },
  );

  // Only the leader has a scheduler, which it builds anew for each term, and only the leader runs the controllers.
  const settings = {
    version: met.version,
    kubelet: kubeletOptionsOf(options),
    tokenRenewalMs: options.tokenRenewal,
    tunnel: { relayImage: options.relayImage, clusterDomain: options.clusterDomain },
    hasExtender,
    leadingMs: () => Math.min(clock.monotonicMs(), election?.leadsUntilMs ?? 0),
  };
  async function lead(term: AbortSignal): Promise<void> {
    // After a restore of home's etcd, the caches are being listed again.
    await home.whenSynced(term);
    if (term.aborted) return;
    const parts = { ...common, homeClient: homeClient.with({ signal: term }), remotes };
    await Promise.all([runRejoining(parts, runner, term), whileRejoined(parts, schedule, term)]);
  }

  async function schedule(term: AbortSignal): Promise<void> {
    if (term.aborted) return;
    const termClient = homeClient.with({ signal: term });
    const onAnswer = (remote: string, reason: string) => metrics.count('decisions_total', { remote, reason });
    const readVariables = (pod: Pod) => home.evidence.variables.readFor(pod, termClient);
    const starting = new Scheduler({ home, remotes, hasExtender, clock, reportFault, onAnswer, readVariables });
    term.addEventListener('abort', () => (scheduler = undefined));
    await starting.start(term);
    if (term.aborted) return;
    scheduler = starting;
    reportScheduling({ home, remotes, metrics }, scheduler, term);
    await runControllers({ ...common, homeClient: termClient, remotes, scheduler }, settings, term);
  }

  function run(identity: string, url: string) {
    const lease = { namespace: options.namespace, name: LEADER_LEASE };
    election = new Election({
      client: homeClient,
      lease,
      identity,
      url,
      log,
      timing: timingFor(options.leaseDuration),
    });
    metrics.gauge('leader', () => [[{}, Number(election?.isLeader)]]);
    const handedOver = election.run(lead, stop);
    // The API server goes on calling a stopping replica's webhook until it has seen the endpoint go.
    const drained = whenAborted(stop).then(() => pause(clock, options.shutdownDelay, signal));
    return { election, ended: Promise.race([Promise.all([handedOver, drained]), ...tasks]) };
  }

  return {
    home,
    homeClient,
    runner,
    reviewers,
    verbs: new Verbs(home, linkToLeader()),
    scheduler: () => scheduler,
    run,
  };
}
