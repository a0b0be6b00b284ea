import { expect } from 'chai';
import fc from 'fast-check';
import * as names from '../../../src/api/names.ts';
import { timeMs, timestamp } from '../../../src/api/objects.ts';
import { formatTimeline } from '../../../src/cli/timeline-text.ts';
import { hasStarted, timelineOf } from '../../../src/translation/timeline.ts';
import { aPod, NOW, ownedBy, SEEDED } from '../../support/objects.ts';

const msAt = (second) => timeMs(NOW) + second * 1000;
const at = (second) => timestamp(msAt(second));
const since = (type, second) => ({ type, status: 'True', lastTransitionTime: at(second) });
const container = (state, more = {}) => ({ name: 'main', restartCount: 0, state, ...more });
const runningSince = (second) => ({ running: { startedAt: at(second) } });
const ran = (from, to) => ({ terminated: { exitCode: 1, startedAt: at(from), finishedAt: at(to) } });
const WAITING = { waiting: { reason: 'ContainerCreating' } };
const REMOTE_ONLY = { [names.ORIGINALS_ANNOTATION]: '{"requires":"Virtual"}' };

/** A pod that waits for 10 s at home and 20 s for room, is sent in 30 s, is scheduled in 40 s, and starts in 50 s. */
function aStart({ skew = 0, annotations = { [names.ROOM_WAIT_ANNOTATION]: at(10) }, status, isReplica } = {}) {
  const conditions = [since('PodScheduled', 30), since(names.COPY_CONDITION, isReplica ? 100 : 60)];
  const containerStatuses = [container(runningSince(150 + skew))];
  const pod = aPod({
    nodeName: 'spillway-east',
    metadata: { creationTimestamp: at(0), annotations, ...(isReplica && ownedBy('ReplicaSet')) },
    status: { phase: 'Running', conditions, startTime: at(100 + skew), containerStatuses, ...status },
  });
  const copy = aPod({
    nodeName: 'east-1',
    metadata: {
      creationTimestamp: at(60 + skew),
      annotations: isReplica ? {} : { [names.UNGATED_ANNOTATION]: at(60) },
    },
    status: { conditions: [since('PodScheduled', 100 + skew)] },
  });
  return { pod, copy, isOffloaded: true, nowMs: msAt(200) };
}

const pending = (status) =>
  aStart({ status: { phase: 'Pending', startTime: undefined, containerStatuses: [container(WAITING)], ...status } });
const asTenant = (facts) => ({ ...facts, copy: undefined });
const summary = (facts) =>
  timelineOf(facts).map(
    ({ stages, state, seconds }) => `${stages.join('+')} ${seconds}${state === 'Done' ? '' : ` ${state}`}`,
  );

const AT_HOME = ['WaitingAtHome 10', 'WaitingForRoom 20'];
const UNTIL_SCHEDULED = [...AT_HOME, 'Sending 30', 'Scheduling 40'];
const WHOLE = [...UNTIL_SCHEDULED, 'Starting 50'];

describe("the timeline of a pod's start", () => {
  const unbound = (roomWaitMs, spec = {}) => ({
    pod: aPod({ metadata: { creationTimestamp: at(0) }, ...spec }),
    isOffloaded: false,
    roomWaitMs,
    nowMs: msAt(200),
  });
  const restarted = (state, restartCount, last) =>
    aStart({ status: { containerStatuses: [container(state, { restartCount, lastState: last })] } });
  const onlyBound = { conditions: [since('PodScheduled', 30)], containerStatuses: undefined };

  const cases = {
    'a spilled pod': [aStart(), WHOLE],
    'the same for a tenant': [asTenant(aStart()), WHOLE],
    "a ReplicaSet's pod": [aStart({ isReplica: true }), WHOLE],
    "a ReplicaSet's pod for a tenant, who cannot tell when the copy was made": [
      asTenant(aStart({ isReplica: true })),
      [...AT_HOME, 'Sending+Scheduling 70', 'Starting 50'],
    ],
    'a remote-only pod, which never waited at home': [
      aStart({ annotations: REMOTE_ONLY }),
      ['WaitingForRoom 30', ...WHOLE.slice(2)],
    ],
    'a pod that was bound with no time of its wait for room': [
      aStart({ annotations: {} }),
      ['WaitingAtHome+WaitingForRoom 30', ...WHOLE.slice(2)],
    ],
    "a pod that was exported with its forerunner's time": [
      aStart({ annotations: { [names.ROOM_WAIT_ANNOTATION]: at(-500) } }),
      ['WaitingAtHome+WaitingForRoom 30', ...WHOLE.slice(2)],
    ],
    'a pod whose author has written nonsense there': [
      aStart({ annotations: { [names.ROOM_WAIT_ANNOTATION]: 'soon', [names.ORIGINALS_ANNOTATION]: '{' } }),
      ['WaitingAtHome+WaitingForRoom 30', ...WHOLE.slice(2)],
    ],
    'a pod that no scheduler has tried': [unbound(undefined), ['WaitingAtHome 200 Current']],
    'a pod within its spillAfter': [unbound(msAt(300)), ['WaitingAtHome 200 Current']],
    'a pod past its spillAfter': [unbound(msAt(90)), ['WaitingAtHome 90', 'WaitingForRoom 110 Current']],
    "a pod behind Spillway's gate": [
      unbound(msAt(0), { schedulingGates: [{ name: names.BUDGET_GATE }] }),
      ['WaitingForRoom 200 Current'],
    ],
    'a pod that runs at home': [{ ...asTenant(aStart()), isOffloaded: false }, ['WaitingAtHome 30', 'Starting 120']],
    'a bound pod that has no copy yet': [asTenant(pending(onlyBound)), [...AT_HOME, 'Sending 170 Current']],
    'a bound pod that has lost its room': [
      asTenant(pending({ ...onlyBound, reason: 'NoRemoteRoom' })),
      ['WaitingAtHome 10', 'WaitingForRoom 190 Current'],
    ],
    'a copy that the remote cannot schedule': [
      asTenant(pending({ reason: 'RemoteUnschedulable' })),
      [...AT_HOME, 'Sending 30', 'Scheduling 140 Current'],
    ],
    'a copy that pulls its image': [pending(), [...UNTIL_SCHEDULED, 'Starting 100 Current']],
    'the same for a tenant, to whom home has told nothing of it': [
      asTenant(pending()),
      [...AT_HOME, 'Sending 30', 'Scheduling+Starting 140 Current'],
    ],
    'a pod that failed at its pendingTimeout': [
      asTenant(
        pending({
          phase: 'Failed',
          reason: 'PendingTimeout',
          containerStatuses: [container({ terminated: { exitCode: 137, finishedAt: at(180) } })],
        }),
      ),
      [...AT_HOME, 'Sending 30', 'Scheduling 120 Stopped'],
    ],
    'a finished pod': [aStart({ status: { phase: 'Failed', containerStatuses: [container(ran(150, 190))] } }), WHOLE],
    'a pod that waits for its first restart': [restarted(WAITING, 0, ran(150, 160)), WHOLE],
    'a pod that has restarted once': [restarted(runningSince(170), 1, ran(150, 160)), WHOLE],
    'a pod that waits for its second restart': [
      restarted(WAITING, 1, ran(170, 180)),
      [...UNTIL_SCHEDULED, 'Starting null'],
    ],
    'a pod that has restarted twice': [
      restarted(runningSince(190), 2, ran(170, 180)),
      [...UNTIL_SCHEDULED, 'Starting null'],
    ],
    'a remote whose clock is an hour ahead': [aStart({ skew: 3600 }), WHOLE],
    'a remote whose clock is an hour behind': [aStart({ skew: -3600 }), WHOLE],
    'such a remote for a tenant, who has only two clocks to time the scheduling by': [
      asTenant(aStart({ skew: -3600 })),
      [...AT_HOME, 'Sending 30', 'Scheduling null', 'Starting 50'],
    ],
    "such a remote and a ReplicaSet's pod": [
      aStart({ skew: -3600, isReplica: true }),
      [...AT_HOME, 'Sending null', 'Scheduling 40', 'Starting 50'],
    ],
  };
  for (const [name, [facts, expected]] of Object.entries(cases))
    it(`is right for ${name}`, () => expect(summary(facts)).to.deep.equal(expected));

  it('counts an outage of Spillway that kept the copy gated as being sent', () => {
    const facts = aStart();
    facts.copy.metadata.annotations[names.UNGATED_ANNOTATION] = at(95);
    expect(summary(facts)).to.deep.equal([...AT_HOME, 'Sending 65', 'Scheduling 5', 'Starting 50']);
  });

  it('has no negative stage and never goes backwards, whatever the clocks read', () => {
    const offset = fc.integer({ min: -300, max: 300 });
    fc.assert(
      fc.property(offset, offset, fc.boolean(), fc.boolean(), (skew, now, isReplica, isTenant) => {
        const facts = { ...aStart({ skew, isReplica }), nowMs: msAt(now) };
        const spans = timelineOf(isTenant ? asTenant(facts) : facts);
        expect(spans.flatMap(({ stages }) => stages)).to.deep.equal(names.START_STAGES);
        expect(spans.filter(({ seconds }) => seconds < 0)).to.deep.equal([]);
        const times = spans.map(({ began }) => timeMs(began));
        expect(times).to.deep.equal(times.toSorted((first, second) => first - second));
      }),
      SEEDED,
    );
  });

  it("takes a pod that is Pending again after its node's restart for one that has started", () => {
    const containerStatuses = [container(WAITING, { lastState: ran(150, 160) })];
    expect([hasStarted(pending({ containerStatuses }).pod), hasStarted(pending().pod)]).to.deep.equal([true, false]);
  });

  it('is printed with no zero for a stage that is unknown or brief', () => {
    const span = (stages, seconds, state = 'Done') => ({ stages, seconds, state, began: NOW });
    const spans = [
      span(['WaitingAtHome'], 0),
      span(['WaitingForRoom'], 3725),
      span(['Sending'], null),
      span(['Scheduling', 'Starting'], 60, 'Current'),
    ];
    expect(
      formatTimeline({ pod: 'web', spans })
        .split('\n')
        .map((line) => line.split(/ {3,}/)),
    ).to.deep.equal([
      ['The start of web:'],
      ['STAGE', 'BEGAN', 'TOOK'],
      ['waiting at home', NOW, '<1s'],
      ['waiting for room', NOW, '1h2m5s'],
      ['being sent', NOW, 'unknown'],
      ['being scheduled there + starting', NOW, '1m, so far'],
    ]);
  });
});
