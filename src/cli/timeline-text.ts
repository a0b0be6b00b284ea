import type { Timeline } from '../commands/explain/timeline.ts';
import type { Span, Stage } from '../translation/timeline.ts';
import { cell, table } from './output.ts';

const STAGE_NAMES: Record<Stage, string> = {
  WaitingAtHome: 'waiting at home',
  WaitingForRoom: 'waiting for room',
  Sending: 'being sent',
  Scheduling: 'being scheduled there',
  Starting: 'starting',
};

const REMARKS: Record<Span['state'], string> = { Done: '', Current: ', so far', Stopped: ', and the pod ended' };

/** The times have whole seconds, so two that are equal do not mean that no time has passed. */
function describeSeconds(seconds: number | null): string {
  if (seconds === null) return 'unknown';
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return (
    Object.entries(parts)
      .flatMap(([unit, amount]) => (amount ? `${amount}${unit}` : []))
      .join('') || '<1s'
  );
}

export function formatTimeline({ pod, spans }: Timeline): string {
  const rows = spans.map(({ stages, state, began, seconds }) => [
    stages.map((stage) => STAGE_NAMES[stage]).join(' + '),
    began,
    describeSeconds(seconds) + REMARKS[state],
  ]);
  return `The start of ${cell(pod)}:\n${table(['STAGE', 'BEGAN', 'TOOK'], rows)}`;
}
