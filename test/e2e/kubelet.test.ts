import { expect } from 'chai';
import { createAuthority, issueCertificate } from '../../src/serving/certificates.ts';
import { grant } from '../support/accounts.ts';
import { ask, pem } from '../support/kubelet-api.ts';
import { aTenant, labWith } from '../support/offloading.ts';
import { eventually } from '../support/waiting.ts';

const bearing = (token) => ({ headers: { authorization: `Bearer ${token}` } });

describe('the kubelet API', () => {
  let lab, team, admin;
  before(async () => {
    lab = await labWith({ east: {} });
    team = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
    await team.createPod('pod');
    await team.expectRunsIn('pod', 'east');
    const { user } = lab.home.client.transport.access;
    admin = { cert: pem(user['client-certificate-data']), key: pem(user['client-key-data']) };
  });

  it('answers 401 without a credential that home accepts', async () => {
    const stranger = await issueCertificate(await createAuthority('other'), {
      commonName: 'admin',
      organization: 'system:masters',
    });
    for (const caller of [{}, bearing('nonsense'), stranger])
      expect((await ask(lab, '/pods', caller)).code).to.equal(401);
  });

  it('answers 403 to a token, except for what it is granted', async () => {
    const caller = bearing(
      (await lab.home.kubectl(['create', 'token', 'default', '-n', team.namespace])).stdout.trim(),
    );
    expect((await ask(lab, '/pods', caller)).code).to.equal(403);
    const rule = { apiGroups: [''], resources: ['nodes/proxy'], resourceNames: ['spillway-east'], verbs: ['get'] };
    await grant(lab, team.namespace, [rule], { kind: 'ServiceAccount', ...team.ref('default') });
    await eventually(async () => expect((await ask(lab, '/pods', caller)).code).to.equal(200));
    expect((await ask(lab, '/pods', caller, 'west')).code).to.equal(403);
    expect((await ask(lab, `/exec/${team.namespace}/pod/main`, caller)).code).to.equal(403);
  });

  it("serves only its own node's pods", async () => {
    const podsOn = async (remote) =>
      JSON.parse((await ask(lab, '/pods', admin, remote)).body).items.map(({ metadata }) => metadata.name);
    expect([await podsOn('east'), await podsOn('west')]).to.deep.equal([['pod'], []]);
    const { code, body } = await ask(lab, `/containerLogs/${team.namespace}/pod/main`, admin, 'west');
    expect([code, body]).to.deep.equal([404, `the pod ${team.namespace}/pod is not on spillway-west`]);
  });

  it('refuses malformed requests, and goes on serving', async () => {
    const pod = `${team.namespace}/pod`;
    for (const [path, code, method = 'GET'] of [
      ['/', 404],
      ['/%zz', 404],
      ['/containerLogs', 404],
      [`/containerLogs/${pod}/absent`, 404],
      [`/containerLogs/${pod}/wrong-uid/main`, 404],
      [`/containerLogs/${pod}/main?tailLines=many`, 400],
      [`/exec/${pod}/main`, 400],
      ['/pods', 405, 'DELETE'],
      ['/healthz', 200],
    ]) {
      expect((await ask(lab, path, { ...admin, method })).code, String(path)).to.equal(code);
    }
  });
});
