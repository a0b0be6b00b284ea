import { expect } from 'chai';
import { COPY_CONDITION } from '../../../src/api/names.ts';
import { causeOfWaiting, placesInQueue } from '../../../src/commands/reasons.ts';
import { aScheduler } from '../../support/clusters.ts';
import { memberOf } from '../../support/gangs.ts';

describe('the reason why a pod waits', () => {
  const event = (reason, message, lastTimestamp = '2026-01-01T00:00:00Z') => ({
    metadata: {},
    reason,
    message,
    lastTimestamp,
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

  it("takes a gated pod's reason from its latest event, and forgets that once the gate is gone", () => {
    const events = [event('WaitingForBudget', 'spent', '2026-01-01T00:00:09Z'), event('WaitingForRoom', 'full')];
    const gated = { spec: { schedulingGates: [{ name: 'spillway.dev/budget' }] } };
    expect(causeOfWaiting(gated, events)).to.deep.equal({ reason: 'WaitingForBudget', message: 'spent' });
    expect(causeOfWaiting({ spec: {} }, events).reason).to.equal('NotScheduled');
  });

  it('takes the last written of two events of one second', () => {
    const written = (message, resourceVersion) => ({
      ...event('WaitingForRoom', message),
      metadata: { resourceVersion },
    });
    const gated = { spec: { schedulingGates: [{ name: 'spillway.dev/budget' }] } };
    expect(causeOfWaiting(gated, [written('connecting', '9'), written('full', '10')]).message).to.equal('full');
  });

  it("names someone else's gate", () =>
    expect(causeOfWaiting({ spec: { schedulingGates: [{ name: 'example.com/gate' }] } }).message).to.include(
      'example.com/gate',
    ));

  for (const [gate, type, reason] of [
    ['room', 'PodScheduled', 'SchedulingGated'],
    ['gang', 'spillway.dev/GangPlaced', 'WaitingForRoom'],
  ]) {
    it(`prefers a refused update to the want of room that went before it, behind the ${gate} gate`, () => {
      const pod = {
        spec: { schedulingGates: [{ name: `spillway.dev/${gate}` }] },
        status: { conditions: [{ type, status: 'False', reason, message: 'east: full' }] },
      };
      const ofOneSecond = [event('WaitingForRoom', 'east: full'), event('UpdateRefused', 'denied')];
      expect(causeOfWaiting(pod).reason).to.equal('WaitingForRoom');
      expect(causeOfWaiting(pod, ofOneSecond)).to.deep.equal({ reason: 'UpdateRefused', message: 'denied' });
    });
  }

  it("puts Spillway's reason before kube-scheduler's", () => {
    const conditions = [
      { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'Insufficient cpu' },
    ];
    const { message } = causeOfWaiting({ spec: {}, status: { conditions } }, [event('NotOffloaded', 'east: full')]);
    expect(message).to.equal('east: full. kube-scheduler: Insufficient cpu');
  });

  it('drops an event once kube-scheduler has asked the remotes that it is about', () => {
    const said = '0/2 nodes are available: 1 Insufficient cpu, 1 east: 0/1 nodes fit';
    const pod = {
      spec: {},
      status: { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: said }] },
    };
    const messageWith = (text) => causeOfWaiting(pod, [event('NotOffloaded', text)]).message;
    expect(['no remote is registered: add one', 'east: full'].map(messageWith)).to.deep.equal([said, said]);
    expect(messageWith('east: full; west: full')).to.include('west: full');
  });
});

describe('the places in the queue', () => {
  it("numbers each namespace's waiting pods by priority and then age, and gives a gang one place", () => {
    const clusters = aScheduler({ east: [] }, { budget: { cpu: '1' } });
    clusters.setPolicy({ budget: { cpu: '1' } }, 'other');
    const pods = Object.entries({
      old: {},
      theirs: { namespace: 'other' },
      first: memberOf('g', 2),
      second: memberOf('g', 2),
      urgent: { priority: 5 },
      held: { schedulingGates: [{ name: 'example.com/gate' }] },
    }).map(([name, options]) => clusters.create(name, options));
    expect(Object.fromEntries(placesInQueue(pods, (namespace) => clusters.home.policyOf(namespace)))).to.deep.equal({
      urgent: 1,
      old: 2,
      first: 3,
      second: 3,
      theirs: 1,
    });
  });

  it('numbers the unchanged pods that may spill, and no other unschedulable pod', () => {
    const clusters = aScheduler({ east: [] }, { podOffloadingStrategy: 'LocalAndRemote' });
    const pods = {
      b: {},
      a: {},
      plain: { namespace: 'other' },
      stays: { volumes: [{ name: 'v', projected: { sources: [{ podCertificate: {} }] } }] },
    };
    for (const [name, options] of Object.entries(pods)) {
      clusters.create(name, options);
      clusters.markUnschedulable(name);
    }
    const places = placesInQueue([...clusters.home.podsByUid.values()], (namespace) =>
      clusters.home.policyOf(namespace),
    );
    expect(Object.fromEntries(places)).to.deep.equal({ b: 1, a: 2 });
  });
});

describe('a pod whose gate was lifted, and that no scheduler has tried', () => {
  it('is not said to be gated, and names its scheduler', () => {
    const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'SchedulingGated', message: 'it has gates' }];
    const { reason, message } = causeOfWaiting({ spec: { schedulerName: 'defualt' }, status: { conditions } });
    expect(reason).to.equal('NotScheduled');
    expect(message).to.include('defualt has not looked');
  });
});
