import type { Pod } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remote } from '../cache/remote.ts';
import type { Remotes } from '../cache/remotes.ts';
import type { Clock } from '../kube/clock.ts';
import type { ReportFault } from '../kube/faults.ts';
import type { Ledger } from '../placement/ledger.ts';
import type { RemoteInfo } from '../placement/remote-info.ts';
import type { Deadlines } from './deadlines.ts';
import type { WaitingQueue } from './queue.ts';
import type { Setbacks } from './setbacks.ts';
import type { HasExtender } from './standing.ts';

export interface SchedulerOptions {
  home: HomeCache;
  remotes: Remotes;
  clock: Clock;
  hasExtender: HasExtender;
  reportFault: ReportFault;
  /** Hears each remote's answer to a request from kube-scheduler: `fits`, or the reason for refusing. */
  onAnswer?: (remote: string, reason: string) => void;
  /** Reads the Secrets and ConfigMaps that the pod takes variables from. It returns no promise if they are all known. */
  readVariables?: (pod: Pod) => Promise<void> | undefined;
}

/** What the pieces of the scheduler share. */
export interface SchedulerParts extends SchedulerOptions {
  ledger: Ledger;
  queue: WaitingQueue;
  deadlines: Deadlines;
  setbacks: Setbacks;
  infoOf: (remote: Remote) => RemoteInfo;
  /** Works out again where the pod or gang with this key stands. */
  resync: (key: string) => void;
  requestCycle: () => void;
  /** Reports an unexpected error about one pod. */
  blame: (error: unknown, pod: Pod | undefined) => void;
}
