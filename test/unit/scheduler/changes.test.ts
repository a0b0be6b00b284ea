import { expect } from 'chai';
import { Changes } from '../../../src/scheduler/changes.ts';

/** Only the end of the pod `helpful` is worth a retry. */
const refusal = { remote: 'east', reason: 'resources', message: '', isWorthRetrying: ({ key }) => key === 'helpful' };
const gang = { namespace: 'team', membersInNeed: 5000 };

/** That many pods have ended to no avail, and then the named ones. They pass through a paused turn's list too. */
function afterEnds(count, ...keys) {
  const changes = new Changes();
  for (const key of [...Array(count).fill('other'), ...keys]) changes.add({ cluster: 'east', kind: 'podRemoved', key });
  return new Changes().addAll(changes);
}

describe('a burst of changes', () => {
  it('has a pod tried again without a look at each', () => {
    expect(afterEnds(1000).effectOn(refusal, { namespace: 'team' })).to.equal('likely');
  });

  it('has a huge gang tried again only if one of them helps it', () => {
    expect(afterEnds(1000).effectOn(refusal, gang)).to.equal('unlikely');
    expect(afterEnds(1000, 'helpful').effectOn(refusal, gang)).to.equal('likely');
  });

  it('has any gang tried again if it is too long to be kept whole', () => {
    expect(afterEnds(20_000, 'helpful').effectOn(refusal, { ...gang, membersInNeed: 50_000 })).to.equal('likely');
  });
});
