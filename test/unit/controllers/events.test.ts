import { expect } from 'chai';
import { copyEventsController, MOST_EARLY_PODS } from '../../../src/controllers/pods/events.ts';
import { systemClock } from '../../../src/kube/clock.ts';
import { Store } from '../../../src/kube/store.ts';

/** The two watches of a remote, fed by hand in whichever order. Each key is reconciled at once. */
function reflecting() {
  const cache = { pods: new Store(), podEvents: new Store(), copies: { isGenuine: () => true } };
  const shown = [];
  const home = { podsByUid: new Map([['home-uid', { metadata: { name: 'web' } }]]) };
  const events = { record: (_, pod, { reason }) => shown.push(`${pod.metadata.name} ${reason}`) };
  const { watches, reconcile } = copyEventsController({
    home,
    remote: { name: 'east', cache },
    clock: systemClock,
    events,
  });
  for (const { source, keysOf } of watches) source.changes.on((...change) => void reconcile(keysOf(...change)));
  return {
    shown,
    event: (reason, { name = 'web', uid = 'copy-uid' } = {}) =>
      cache.podEvents.set(uid, {
        metadata: { namespace: 'team', creationTimestamp: new Date().toISOString() },
        involvedObject: { namespace: 'team', name, uid },
        reason,
      }),
    copy: (uid = 'copy-uid') =>
      cache.pods.set('team/web', { copy: { remote: 'east', homeUid: 'home-uid', pod: { metadata: { uid } } } }),
  };
}

describe("a copy's events", () => {
  it('are shown once and in order, whether they are heard before or after the copy', () => {
    const { shown, event, copy } = reflecting();
    event('Scheduled');
    event('Pulling');
    copy();
    event('Started');
    copy();
    expect(shown).to.deep.equal(['web Scheduled', 'web Pulling', 'web Started']);
  });

  it('wait while the cache holds an earlier copy of that name, whose own are not taken for them', () => {
    const { shown, event, copy } = reflecting();
    event('Killing', { uid: 'unseen' });
    copy('earlier');
    event('Scheduled');
    copy('earlier');
    expect(shown).to.deep.equal([]);
    copy();
    expect(shown).to.deep.equal(['web Scheduled']);
  });

  it('are kept for a limited number of unknown pods', () => {
    const { shown, event, copy } = reflecting();
    event('Scheduled');
    for (let index = 0; index < MOST_EARLY_PODS; index++) event('Other', { name: `p${index}`, uid: `u${index}` });
    event('Pulling');
    copy();
    expect(shown).to.deep.equal(['web Pulling']);
  });
});
