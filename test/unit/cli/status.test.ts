import { expect } from 'chai';
import { causeOfWaiting } from '../../../src/commands/reasons.ts';
import { readinessOf } from '../../../src/commands/waiting.ts';
import { COPY_CONDITION } from '../../../src/api/names.ts';
import { formatOverview } from '../../../src/cli/status-text.ts';

const format = (overview) =>
  formatOverview({ remotes: [], policies: [], waiting: [], gangs: [], volumes: [], ...overview }, 'spillway');

describe('status', () => {
  it('lists the gangs that wait, if there are any', () => {
    const gang = { namespace: 'ml', name: 'job/train', size: 8, members: 3, reason: 'GangIncomplete', message: 'why' };
    expect(format({ gangs: [gang] })).to.match(/WAITING GANG .*\nml\/job\/train +3\/8 +GangIncomplete +why/);
    expect(format({})).not.to.include('GANG');
  });

  const cause = { reason: 'Why', message: 'because' };
  const causes = {
    'the scheduler': { conditions: [{ type: 'PodScheduled', status: 'False', ...cause }] },
    'the copy': { conditions: [{ type: COPY_CONDITION, status: 'False', ...cause }] },
    "the pod's status": cause,
    'the container that has most to say': {
      containerStatuses: [{ state: { waiting: { reason: 'ContainerCreating' } } }, { state: { waiting: cause } }],
    },
  };
  for (const [source, status] of Object.entries(causes)) {
    it(`takes a pod's reason from ${source}`, () => expect(causeOfWaiting({ spec: {}, status })).to.deep.equal(cause));
  }

  it('names the scheduler that has not looked at a pod', () => {
    expect(causeOfWaiting({ spec: { schedulerName: 'other' } }).message).to.include('other has not looked');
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
      ...cause,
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
