import type { HomeCache } from '../cache/home-cache.ts';
import { faultSiteOf, type Remote } from '../cache/remote.ts';
import type { Remotes } from '../cache/remotes.ts';
import { Dependencies } from '../controllers/dependencies/dependencies.ts';
import { budgetMirrorController } from '../controllers/disruption-budgets/mirrors.ts';
import { gangController } from '../controllers/gangs/gangs.ts';
import { vacancyController } from '../controllers/gangs/vacancies.ts';
import { policyController } from '../controllers/namespaces/policies.ts';
import { NamespaceOutcomes, remoteNamespaceController } from '../controllers/namespaces/remote-namespaces.ts';
import {
  nodeLeaseController,
  orphanedNodeController,
  virtualNodeController,
} from '../controllers/nodes/virtual-nodes.ts';
import { copyEventsController } from '../controllers/pods/events.ts';
import { Failovers } from '../controllers/pods/failovers.ts';
import { gateReasonController } from '../controllers/pods/gate-reasons.ts';
import { JobRetries } from '../controllers/pods/job-retries.ts';
import { podController } from '../controllers/pods/reconciler.ts';
import { strandedPodController } from '../controllers/pods/stranded.ts';
import { waitingEventsController } from '../controllers/pods/waiting-events.ts';
import { nominationController, victimController } from '../controllers/preemption/preemption.ts';
import { removalController } from '../controllers/remotes/removal.ts';
import { remoteStatusController } from '../controllers/remotes/status.ts';
import { returnController } from '../controllers/returns/returns.ts';
import { serviceController } from '../controllers/services/services.ts';
import { unreachablePodController } from '../controllers/services/unreachable.ts';
import { unprovisionableClaimController } from '../controllers/volumes/claims.ts';
import { claimEventsController } from '../controllers/volumes/events.ts';
import { provisioningController } from '../controllers/volumes/provisioning.ts';
import { volumeController } from '../controllers/volumes/volumes.ts';
import type { KubeClient } from '../kube/client.ts';
import { systemClock } from '../kube/clock.ts';
import type { ControllerRunner } from '../kube/controller.ts';
import type { EventRecorder } from '../kube/events.ts';
import { childOf } from '../kube/pause.ts';
import { Store } from '../kube/store.ts';
import { kubeletController, type KubeletOptions } from '../kubelet/server.ts';
import { bindingController } from '../scheduler/binder.ts';
import { gateController, placementGateController } from '../scheduler/gates.ts';
import { retryController } from '../scheduler/retry.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import type { HasExtender } from '../scheduler/standing.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { meterSpend, type MeterParts } from './spend.ts';

export interface LeaderSettings {
  /** Home's Kubernetes version. */
  version: string;
  /** It is unset if this process does not know its own address, and so cannot serve the kubelet API. */
  kubelet: KubeletOptions | undefined;
  /** The longest that a token is used before it is renewed. */
  tokenRenewalMs: number | undefined;
  hasExtender: HasExtender;
  leadingMs: MeterParts['leadingMs'];
}

interface LeaderParts {
  home: HomeCache;
  homeClient: KubeClient;
  remotes: Remotes;
  scheduler: Scheduler;
  runner: ControllerRunner;
  events: EventRecorder;
  metrics: Metrics;
  log: Logger;
}

/** Runs every controller for one term of office. Each remote has its own, so that one in trouble slows no other. */
export async function runControllers(parts: LeaderParts, settings: LeaderSettings, signal: AbortSignal): Promise<void> {
  const { home, homeClient, remotes, scheduler, runner, events, metrics } = parts;
  const { version, kubelet, tokenRenewalMs, hasExtender, leadingMs } = settings;
  const { reservations, infoOf } = scheduler.state;
  const kubeletPorts = new Store<number>();
  const namespaceOutcomes = new NamespaceOutcomes();
  const dismantled = new WeakSet<Remote>();
  const jobRetries = new JobRetries({ home, homeClient, clock: systemClock });
  const failovers = new Failovers({ home, remotes, scheduler, clock: systemClock });
  failovers.follow(signal);

  function serveRemote(remote: Remote, life: AbortSignal): Promise<void> {
    const log = parts.log.child({ remote: remote.name });
    const dependencies = new Dependencies({ home, homeClient, remote, tokenRenewalMs });
    const kubeletApi =
      kubelet && kubeletController({ home, homeClient, remote, metrics, log, kubeletPorts }, kubelet, life);
    const storage = { home, homeClient, remote, scheduler, events, metrics, clock: systemClock };
    const controllers = [
      virtualNodeController(
        { home, homeClient, remote, events, kubeletPorts, dismantled },
        { version, address: kubelet?.address },
      ),
      remoteStatusController({ home, homeClient, remote, reservations }),
      removalController({ home, homeClient, remote, events, namespaceOutcomes, dismantled }),
      remoteNamespaceController({ home, remote, namespaceOutcomes, log }),
      dependencies.controller,
      serviceController({ home, remote, info: infoOf(remote), events }),
      unreachablePodController({ home, remote, events }),
      budgetMirrorController({ home, remote, events }),
      podController({ home, homeClient, remote, scheduler, dependencies, failovers, jobRetries, events, metrics, log }),
      copyEventsController({ home, remote, events }),
      provisioningController(storage),
      volumeController(storage),
      claimEventsController(storage),
    ];
    // These parts are started again if one fails, and two meters would count each second twice.
    const metering = childOf(life);
    meterSpend({ home, remote, metrics, leadingMs }, metering.signal);
    return runner.run(kubeletApi ? [...controllers, kubeletApi] : controllers, life).finally(() => metering.abort());
  }

  const binder = { home, homeClient, reservations, hasExtender, events, metrics };
  const decisions = { ...binder, scheduler, clock: systemClock };
  const controllers = [
    gateController(binder),
    placementGateController(binder, scheduler.state.homeRoom.released),
    bindingController(binder),
    gangController({ ...decisions, jobRetries }),
    vacancyController(homeClient, scheduler.state.gangs.vacancies),
    nominationController(decisions),
    victimController(decisions),
    retryController(decisions, scheduler.state),
    returnController({ ...decisions, remotes }),
    waitingEventsController({ ...decisions, remotes }),
    gateReasonController(decisions),
    unprovisionableClaimController(home, homeClient, events),
    strandedPodController({ home, homeClient, events, metrics }),
    policyController({ home, homeClient, remotes, infoOf, reservations, namespaceOutcomes }),
    nodeLeaseController(home, homeClient),
    orphanedNodeController(home, homeClient),
  ];
  await Promise.all([
    runner.run(controllers, signal),
    runner.runForEach(remotes, (remote) => faultSiteOf('controllers for the remote', remote), serveRemote, signal),
  ]);
}
