import { once } from 'node:events';
import { get } from 'node:https';
import { text } from 'node:stream/consumers';
import { Nodes } from '../../src/kube/kinds.ts';

/** Sends a request to the kubelet API at the address that the remote's virtual node publishes. */
export async function ask(lab, path, options = {}, remote = 'east') {
  const { status } = await lab.home.client.get(Nodes, { name: `spillway-${remote}` });
  const host = status.addresses?.find(({ type }) => type === 'InternalIP')?.address;
  const port = status.daemonEndpoints?.kubeletEndpoint?.Port;
  if (!host || !port) throw new Error(`spillway-${remote} does not publish its kubelet's address yet`);
  const [response] = await once(
    get({ host, port, path, agent: false, rejectUnauthorized: false, ...options }),
    'response',
  );
  const served = response.socket.getPeerX509Certificate();
  return { code: response.statusCode, served, body: await text(response) };
}

export const pem = (encoded) => Buffer.from(encoded, 'base64');
