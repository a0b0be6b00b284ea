import { expect } from 'chai';
import { Secrets } from '../../../src/kube/kinds.ts';
import { anAccountToken } from '../../support/builders.ts';
import { aTenant, labWith } from '../../support/offloading.ts';
import { consistently, eventually } from '../../support/waiting.ts';

const data = { key: 'b25l' };

describe('a Secret that is replaced while Spillway is frozen', () => {
  let lab;
  before(async () => (lab = await labWith({ east: {} })));

  it('keeps home a service account Secret that took the place of an ordinary one', async () => {
    const [home, east] = [lab.home.client, lab.east.client];
    const team = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
    const namespace = await team.remoteNamespace();
    for (const name of ['swapped', 'witness']) await home.create(Secrets, { metadata: team.ref(name), data });
    await team.createPod('pod', { imagePullSecrets: [{ name: 'swapped' }, { name: 'witness' }] });
    await team.expectRunsIn('pod', 'east');
    // Spillway is frozen during the swap, so that it never finds the name unused.
    const { pid } = lab.info().spillway;
    process.kill(pid, 'SIGSTOP');
    try {
      await home.delete(Secrets, team.ref('swapped'));
      await home.create(Secrets, anAccountToken(team.ref('swapped')));
      await eventually(async () =>
        expect((await home.get(Secrets, team.ref('swapped'))).data).to.have.property('token'),
      );
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    for (const key of ['dHdv', 'b25l']) {
      await home.patch(Secrets, team.ref('witness'), { data: { key } });
      await eventually(async () =>
        expect((await east.get(Secrets, { namespace, name: 'witness' })).data).to.deep.equal({ key }),
      );
    }
    await consistently(async () =>
      expect((await east.get(Secrets, { namespace, name: 'swapped' }))?.data?.token).to.equal(undefined),
    );
  });
});
