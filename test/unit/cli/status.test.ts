import { expect } from 'chai';
import { readinessOf } from '../../../src/commands/waiting.ts';
import { formatOverview } from '../../../src/cli/status-text.ts';

const format = (overview) =>
  formatOverview(
    {
      remotes: [],
      tunnels: [],
      policies: [],
      clusterPolicies: [],
      shares: [],
      waiting: [],
      gangs: [],
      volumes: [],
      ...overview,
    },
    'spillway',
  );

describe('status', () => {
  it('lists the gangs that wait, if there are any', () => {
    const gang = { namespace: 'ml', name: 'job/train', size: 8, members: 3, reason: 'GangIncomplete', message: 'why' };
    expect(format({ gangs: [gang] })).to.match(/WAITING GANG .*\nml\/job\/train +3\/8 +GangIncomplete +why/);
    expect(format({})).not.to.include('GANG');
  });

  it('does not trust a Ready condition about an earlier spec', () => {
    const status = { conditions: [{ type: 'Ready', status: 'True', observedGeneration: 1 }] };
    expect(readinessOf({ metadata: { generation: 1 }, status }).status).to.equal('True');
    expect(readinessOf({ metadata: { generation: 2 }, status }).status).to.equal('Unknown');
  });

  it('says what to do next when there is nothing to show', () => {
    expect(format({})).to.include('"spillway remote add"').and.include('"spillway offload"');
  });

  it('shows why a remote is not Ready', () => {
    const remote = {
      name: 'east',
      ready: 'False',
      reason: 'Why',
      message: 'because',
      allocatable: { cpu: '4', none: '0' },
      pods: { Running: 3 },
    };
    expect(format({ remotes: [remote] })).to.match(/^east +False +0 +3 +0 +0 +cpu=4 +Why: because$/m);
  });

  it('keeps a message on one line, without control characters', () => {
    const waiting = [{ namespace: 'a', name: 'b', reason: 'Why', message: 'one\n\u001B[2Jtwo' }];
    expect(format({ waiting })).to.match(/^a\/b +- +Why +one \[2Jtwo$/m);
  });

  it('counts the waiting pods that it leaves out', () => {
    const waiting = Array.from({ length: 60 }, (_, index) => ({ namespace: 'a', name: `p${index}` }));
    expect(format({ waiting })).to.include('a/p49').and.include('not shown: 10').and.not.include('a/p50');
    const gangs = waiting.map((pod) => ({ ...pod, members: 1, size: 2 }));
    expect(format({ gangs })).to.include('Waiting gangs not shown: 10');
  });
});
