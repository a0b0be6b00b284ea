import { expect } from 'chai';
import { readCredential } from '../../src/cache/credential.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { Secrets } from '../../src/kube/kinds.ts';
import { kubeconfigOf } from '../../src/kube/kubeconfig.ts';
import { failureOf } from '../support/failures.ts';
import { aCluster } from '../support/objects.ts';
import { aNamespace, useCluster } from './cluster.ts';

describe('a stored kubeconfig with an exec plugin', () => {
  const home = useCluster();

  it('is refused, until the operator allows it', async () => {
    const { client, access } = home;
    const namespace = await aNamespace(client);
    const pem = (field) => Buffer.from(access.user[field], 'base64').toString();
    const status = { clientCertificateData: pem('client-certificate-data'), clientKeyData: pem('client-key-data') };
    const exec = { command: 'printf', args: ['%s', JSON.stringify({ kind: 'ExecCredential', status })] };
    const kubeconfig = JSON.stringify(kubeconfigOf({ cluster: access.cluster, user: { exec } }, 'east'));
    await client.create(Secrets, { metadata: { namespace, name: 'east' }, stringData: { kubeconfig } });
    const read = (allowLocalAccess) => readCredential({ client, namespace }, aCluster(), { allowLocalAccess });

    expect((await failureOf(read(false))).message).to.include('--allow-kubeconfig-exec');
    expect(await new KubeClient(await read(true)).list(Secrets, { namespace })).to.have.length(1);
  });
});
