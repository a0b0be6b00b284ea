import { expect } from 'chai';
import { validityOf } from '../../src/serving/certificates.ts';
import { grant } from '../support/accounts.ts';
import { ask, pem } from '../support/kubelet-api.ts';
import { privateLab } from '../support/lab.ts';
import { eventually } from '../support/waiting.ts';

describe('a kubelet certificate from a signer', () => {
  it('names the --node-address, is trusted by home, and is renewed', async () => {
    const signer = 'kubernetes.io/kubelet-serving';
    const spillwayArgs = [
      `--kubelet-signer=${signer}`,
      '--kubelet-certificate-lifetime=3s',
      '--node-address=127.0.0.2',
    ];
    const lab = await privateLab({ remotes: ['east'], spillwayArgs });
    const apiGroups = ['certificates.k8s.io'];
    const rules = [
      { apiGroups, resources: ['certificatesigningrequests'], verbs: ['create', 'get'] },
      { apiGroups, resources: ['certificatesigningrequests/approval'], verbs: ['update'] },
      { apiGroups, resources: ['signers'], resourceNames: [signer], verbs: ['approve'] },
    ];
    await grant(lab, 'signing', rules, { kind: 'Group', name: 'system:serviceaccounts' });
    const trusting = {
      ca: pem(lab.home.client.transport.access.cluster['certificate-authority-data']),
      rejectUnauthorized: true,
    };
    const { served } = await eventually(() => ask(lab, '/healthz', trusting));
    expect(served.subjectAltName).to.equal('IP Address:127.0.0.2');
    await eventually(async () => {
      const next = (await ask(lab, '/healthz', trusting)).served;
      expect(validityOf(next.toString()).untilMs).to.be.above(validityOf(served.toString()).untilMs);
    });
    await lab.stop();
  });
});
