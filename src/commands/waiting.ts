import { conditionOf, keyOf, type KubeObject } from '../api/objects.ts';
import type { Condition } from '../api/schema-parts.ts';
import type { KubeClient } from '../kube/client.ts';
import { systemClock } from '../kube/clock.ts';
import { ApiError, UnreachableError } from '../kube/errors.ts';
import type { Kind } from '../kube/kinds.ts';
import { pause } from '../kube/pause.ts';

const POLL_MS = 200;
// Most waits end sooner than this, and need no commentary.
const QUIET_MS = 1000;

export interface Patience {
  timeoutMs: number;
  report: (message: string) => void;
}

export type Outcome<T> = { value: T } | { obstacle: string };

function asObstacle(error: unknown): { obstacle: string } {
  const passing = error instanceof UnreachableError || (error instanceof ApiError && error.code >= 500);
  if (!passing) throw error;
  return { obstacle: error.message };
}

/** Checks until there is a value, reports each new obstacle, and fails with the last one. */
export async function waitFor<T>(goal: string, patience: Patience, check: () => Promise<Outcome<T>>): Promise<T> {
  const startedMs = Date.now();
  let reported: string | undefined;
  for (;;) {
    const outcome = await check().catch(asObstacle);
    if ('value' in outcome) return outcome.value;
    const waitedMs = Date.now() - startedMs;
    if (waitedMs >= patience.timeoutMs) {
      throw new Error(`gave up waiting for ${goal} after ${patience.timeoutMs / 1000}s: ${outcome.obstacle}`);
    }
    if (waitedMs >= QUIET_MS && outcome.obstacle !== reported) {
      reported = outcome.obstacle;
      patience.report(`waiting for ${goal}: ${reported}`);
    }
    await pause(systemClock, POLL_MS);
  }
}

type Reporting = KubeObject & { status?: { conditions?: Condition[] } };

/** The condition, or Unknown while it describes an earlier spec. */
export function readinessOf(object: Reporting, type = 'Ready'): Pick<Condition, 'status' | 'reason' | 'message'> {
  const ready = conditionOf(object, type);
  const generation = object.metadata.generation ?? 0;
  if (ready && (ready.observedGeneration ?? generation) >= generation) {
    return { status: ready.status, reason: ready.reason, message: ready.message };
  }
  return { status: 'Unknown', reason: 'NotObserved', message: 'Spillway has not looked at it yet; is it running?' };
}

export function whenReady<T extends Reporting>(home: KubeClient, kind: Kind<T>, object: T, patience: Patience) {
  const what = `${kind.kind} ${keyOf(object.metadata)}`;
  return waitFor<T>(`${what} to be Ready`, patience, async () => {
    const current = await home.get(kind, object.metadata);
    if (!current) throw new Error(`${what} was deleted meanwhile`);
    const { status, reason, message } = readinessOf(current);
    return status === 'True' ? { value: current } : { obstacle: message || reason || 'no reason given' };
  });
}
