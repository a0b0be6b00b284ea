import { expect } from 'chai';
import { pino } from 'pino';
import { systemClock } from '../../../src/kube/clock.ts';
import { EventRecorder } from '../../../src/kube/events.ts';
import { Pods } from '../../../src/kube/kinds.ts';
import { eventually } from '../../support/waiting.ts';

describe('the event recorder, when the API server is behind', () => {
  it('still writes an event for each of 10,000 pods', async () => {
    const written = new Set();
    const client = { create: async (_, { involvedObject }) => written.add(involvedObject.name) };
    const recorder = new EventRecorder({ ...client, clock: systemClock }, pino({ enabled: false }));
    for (let index = 0; index < 10_000; index++) {
      const metadata = { namespace: 'team', name: `pod-${index}`, uid: `uid-${index}` };
      recorder.record(Pods, { metadata }, { type: 'Normal', reason: 'Scheduled', message: 'east: assigned' });
    }
    const stop = new AbortController();
    const running = recorder.run(stop.signal);
    try {
      await eventually(() => expect(written.size).to.equal(10_000));
    } finally {
      stop.abort();
      await running;
    }
  });
});
