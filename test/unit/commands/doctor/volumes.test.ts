import { expect } from 'chai';
import { judgeVolumes } from '../../../../src/commands/doctor/volumes.ts';

describe("doctor's check of volumes", () => {
  const remoteClaim = {
    metadata: { namespace: 'far', name: 'data-1', uid: 'far', annotations: { 'spillway.dev/home-uid': 'near' } },
  };
  const volume = (phase) => ({
    name: 'pvc-near',
    claim: 'team/data',
    remoteClaim: 'far/data-1',
    remoteClaimUid: 'far',
    phase,
  });
  for (const [what, claims, volumes, uids, said] of [
    ['a bound claim', [remoteClaim], [volume('Bound')], [], /^ok/],
    ['a claim that is being provisioned', [remoteClaim], [], ['near'], /^ok/],
    ['a retained claim', [remoteClaim], [volume('Released')], [], /far\/data-1 is kept.*volume pvc-near/],
    ['a claim without a volume', [remoteClaim], [], [], /far\/data-1 is kept.*delete it on the remote/],
    ['a lost claim', [], [volume('Bound')], ['near'], /team\/data is lost/],
  ] as const) {
    it(`reports ${what}`, () => {
      const [{ status, message, remedy }] = judgeVolumes(claims, volumes, new Set(uids));
      expect(`${status} ${message} ${remedy}`).to.match(said);
    });
  }
});
