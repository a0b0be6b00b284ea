import { expect } from 'chai';
import { changedRows, formatPods } from '../../../src/cli/pods.ts';
import { groupedByReason } from '../../../src/commands/namespace-status.ts';

describe('pods', () => {
  it('groups waiting pods whose causes differ only in their figures', () => {
    const rows = ['less than 2 cpu', 'a taint', 'less than 30 cpu'].map((message, index) => ({
      name: `p${index}`,
      phase: 'Pending',
      reason: 'Unschedulable',
      message,
    }));
    expect(groupedByReason(rows).map(({ pods }) => pods)).to.deep.equal([['p0', 'p2'], ['p1']]);
  });

  it('shows a tiny price in full, and keeps a row on one line', () => {
    const row = { namespace: 'a', name: 'b', phase: 'Running', node: 'n\n\u001B[2J', hourlyPrice: 0.00000015 };
    expect(formatPods([row], true).split('\n')[1]).to.match(/^a +b +Running +- +n \[2J +0\.00000015 +- +-$/);
  });

  it('watches for new, changed and deleted pods, but not for moves far back in the queue', () => {
    const rows = (places) =>
      new Map(Object.entries(places).map(([name, queuePosition]) => [name, { name, phase: 'Pending', queuePosition }]));
    const changed = changedRows(rows({ gone: 1, next: 2, far: 500 }), rows({ next: 1, far: 499, added: 500 }));
    expect(changed.map(({ name, phase }) => `${name} ${phase}`)).to.deep.equal([
      'gone Deleted',
      'next Pending',
      'added Pending',
    ]);
  });
});
