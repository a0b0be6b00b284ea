import { expect } from 'chai';
import { planOutage } from '../../../src/controllers/pods/outage.ts';
import { aCluster, aPod, NOW, ownedBy } from '../../support/objects.ts';

const HOUR_S = 3600;

function outcomeOf({
  owner = 'ReplicaSet',
  phase = 'Running',
  recorded = true,
  deleted = false,
  reason = 'Unreachable',
  stored = reason,
  afterSeconds = HOUR_S,
  failoverAfter = '5m',
  isAbandoned = false,
  hasRoom = true,
  said,
}) {
  const step = planOutage({
    home: aPod({
      metadata: {
        ...(owner && ownedBy(owner)),
        ...(deleted && { deletionTimestamp: NOW, deletionGracePeriodSeconds: 30 }),
      },
      status: {
        phase,
        reason: said,
        conditions: recorded ? [{ type: 'spillway.dev/Copied', status: 'True', message: 'far/one' }] : [],
      },
    }),
    cluster: aCluster({
      failoverAfter,
      status: { conditions: [{ type: 'Ready', reason: stored, lastTransitionTime: NOW }] },
    }),
    problem: reason ? { reason, message: 'why' } : undefined,
    isAbandoned,
    hasRoomToReplace: () => hasRoom,
    nowMs: Date.parse(NOW) + afterSeconds * 1000,
  });
  return step?.kind === 'writeStatus' ? [step.status.phase, step.status.reason].join(' ').trim() : step?.kind;
}

describe('the plan for a pod in an outage', () => {
  const unsent = { owner: 'Job', phase: 'Pending', recorded: false };
  for (const [name, given, outcome] of [
    ['a ReplicaSet pod just short of failoverAfter', { afterSeconds: 300 }, undefined],
    ['a ReplicaSet pod past failoverAfter', { afterSeconds: 301 }, 'Failed RemoteUnreachable'],
    ['a ReplicaSet pod whose replacement has no room', { hasRoom: false }, 'Running NoRoomToFailOver'],
    ['such a pod, once there is room', { said: 'NoRoomToFailOver' }, 'Failed RemoteUnreachable'],
    ['such a pod, once failoverAfter is Never', { said: 'NoRoomToFailOver', failoverAfter: 'Never' }, 'Running'],
    ['such a pod, once it is deleted', { hasRoom: false, deleted: true }, 'Failed RemoteUnreachable'],
    [
      'such a pod that was not sent yet',
      { ...unsent, owner: 'ReplicaSet', hasRoom: false },
      'Pending RemoteUnavailable',
    ],
    ['a ReplicaSet pod that has failed over', { phase: 'Failed' }, 'deleteHome'],
    ['failoverAfter Never', { failoverAfter: 'Never' }, undefined],
    ['a rejected credential', { reason: 'Unauthorized' }, undefined],
    ['the wrong cluster', { reason: 'WrongCluster' }, undefined],
    ['an outage that the status does not show yet', { stored: 'Connected' }, undefined],
    ['an outage that only an earlier process saw', { reason: '', stored: 'Unreachable' }, undefined],
    ['a Job pod', { owner: 'Job' }, undefined],
    ['a StatefulSet pod', { owner: 'StatefulSet' }, undefined],
    ['a bare pod', { owner: '' }, undefined],
    ['a deleted Job pod whose copy may still run', { owner: 'Job', deleted: true }, undefined],
    ['a Job pod on an abandoned remote', { owner: 'Job', isAbandoned: true }, 'Failed RemoteRemoved'],
    ['a finished pod on an abandoned remote', { owner: 'Job', phase: 'Succeeded', isAbandoned: true }, undefined],
    ['a pod not sent yet', unsent, 'Pending RemoteUnavailable'],
    ['a pod not sent yet, while still connecting', { ...unsent, reason: '' }, undefined],
    ['a pod deleted before it was sent', { ...unsent, deleted: true }, 'Failed'],
  ] as const) {
    it(`${name}: ${outcome ?? 'nothing'}`, () => expect(outcomeOf(given)).to.equal(outcome));
  }
});

describe('the readiness of a pod on a remote that cannot be used', () => {
  for (const [reason, unreadyAfter, afterSeconds, ready] of [
    ['Unreachable', '40s', 40, 'True'],
    ['Unreachable', '40s', 41, 'False'],
    ['Unreachable', 'Never', HOUR_S, 'True'],
    ['Unauthorized', '40s', HOUR_S, 'True'],
  ]) {
    it(`is ${ready} after ${afterSeconds} s of ${reason}, with unreadyAfter: ${unreadyAfter}`, () => {
      const conditions = [
        { type: 'Ready', status: 'True' },
        { type: 'spillway.dev/Copied', status: 'True', message: 'far/one' },
      ];
      const home = aPod({ status: { phase: 'Running', conditions } });
      const cluster = aCluster({
        unreadyAfter,
        status: { conditions: [{ type: 'Ready', reason, lastTransitionTime: NOW }] },
      });
      const step = planOutage({ home, cluster, problem: { reason }, nowMs: Date.parse(NOW) + afterSeconds * 1000 });
      expect((step ?? home).status.conditions[0].status).to.equal(ready);
    });
  }

  for (const [name, before, ready] of [
    ['stays True', { status: 'True' }, 'True'],
    ['is True again if the outage had made it False', { status: 'False', reason: 'RemoteUnreachable' }, 'True'],
    ['stays False if its own probe had failed', { status: 'False', reason: 'ContainersNotReady' }, 'False'],
  ] as const) {
    it(`${name}, for one of a Service's last endpoints`, () => {
      const conditions = [
        { type: 'Ready', ...before },
        { type: 'spillway.dev/Copied', status: 'True', message: 'far/one' },
      ];
      const home = aPod({ status: { phase: 'Running', conditions } });
      const problem = { reason: 'Unreachable' };
      const cluster = aCluster({ status: { conditions: [{ type: 'Ready', ...problem, lastTransitionTime: NOW }] } });
      const step = planOutage({ home, cluster, problem, isLastEndpoint: true, nowMs: Date.parse(NOW) + HOUR_S * 1000 });
      expect((step ?? home).status.conditions[0].status).to.equal(ready);
    });
  }
});
