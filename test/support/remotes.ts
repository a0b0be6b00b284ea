import { expect } from 'chai';
import { DEFAULT_NAMESPACE } from '../../src/api/names.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { Namespaces, Secrets } from '../../src/kube/kinds.ts';
import { selectContext } from '../../src/kube/kubeconfig.ts';
import type { Lab, LabCluster } from './lab.ts';
import type { Tenant } from './offloading.ts';
import { eventually } from './waiting.ts';

/** Acts as Spillway does on that remote. */
export async function storedClient(lab: Lab, name: string): Promise<KubeClient> {
  const secret = await lab.home.client.get(Secrets, { name, namespace: DEFAULT_NAMESPACE });
  const content = Buffer.from(secret!.data!.kubeconfig!, 'base64').toString();
  return new KubeClient(selectContext([{ origin: name, content }]));
}

/** For a RemoteCluster that is not named after the lab cluster that it leads to. */
export async function expectRunsVia(tenant: Tenant, name: string, remote: string, cluster: string): Promise<void> {
  expect((await tenant.expectPhase(name, 'Running')).spec.nodeName).to.equal(`spillway-${remote}`);
  const copies = (await tenant.copies(name)).map((copy) => [copy.cluster, copy.status?.phase]);
  expect(copies).to.deep.equal([[cluster, 'Running']]);
}

export const namespacePhase = async ({ client }: LabCluster, name: string) =>
  (await client.get(Namespaces, { name }))?.status!.phase ?? 'Gone';

export const expectNamespaceRetired = (cluster: LabCluster, name: string) =>
  eventually(async () => expect(await namespacePhase(cluster, name)).to.be.oneOf(['Terminating', 'Gone']));
