import { expect } from 'chai';
import { DEFAULT_NAMESPACE } from '../../../src/api/names.ts';
import { conditionOf } from '../../../src/api/objects.ts';
import { kubeconfigOf } from '../../../src/kube/kubeconfig.ts';
import { Nodes, RemoteClusters, Secrets } from '../../../src/kube/kinds.ts';
import { freePort } from '../../../src/lab/ports.ts';
import { MAIN, start } from '../../support/lab-process.ts';
import { labWith } from '../../support/offloading.ts';
import { eventually, fetchText } from '../../support/waiting.ts';

let lab;

/**
 * The lab that the suites in this folder share, emptied, with a node in each cluster. It evicts early, renews tokens
 * often and logs everything. The other helpers in this file act on it.
 */
export async function faultLab() {
  const flags = ['--node-grace=16s', '--', '--log-level=debug', '--token-renewal=2s'];
  lab = await labWith({ home: {}, east: {}, west: {} }, flags);
  return lab;
}

export const virtualNode = (remote) => lab.home.client.get(Nodes, { name: `spillway-${remote}` });
export const taintsOf = async (remote) => (await virtualNode(remote)).spec.taints.map(({ key }) => key);
export const metrics = async () => (await fetchText(lab.info().spillway.metricsUrl)).text;

/** Resolves with the RemoteCluster's Ready condition, once that has the reason and says this. */
export const expectReason = (name, reason, message = /./) =>
  eventually(async () => {
    const ready = conditionOf(await lab.home.client.get(RemoteClusters, { name }), 'Ready');
    expect(ready?.reason, ready?.message).to.equal(reason);
    expect(ready?.message).to.match(message);
    return ready!;
  });

export const kubeconfigText = (access) => JSON.stringify(kubeconfigOf(access, 'remote'));

export const storeKubeconfig = (name, content) =>
  lab.home.client.apply(Secrets, {
    metadata: { name, namespace: DEFAULT_NAMESPACE },
    data: { kubeconfig: Buffer.from(content).toString('base64') },
  });

/** Resolves with the pid of the process that the lab starts in its place. */
export function endSpillway(signal) {
  const { pid } = lab.info().spillway;
  process.kill(pid, signal);
  return eventually(() => {
    const next = lab.info().spillway.pid;
    expect(next).not.to.equal(pid);
    return next;
  });
}

export const expectLeads = (metricsUrl = lab.info().spillway.metricsUrl) =>
  eventually(async () => expect((await fetchText(metricsUrl)).text).to.match(/^spillway_leader 1$/m));

/** One more `spillway run`, beside the lab's. */
export async function startReplica(kubeconfig, ...flags) {
  const [extender, webhook, operations] = await Promise.all([1, 2, 3].map(async () => `127.0.0.1:${await freePort()}`));
  const started = start(process.execPath, [
    MAIN,
    'run',
    `--kubeconfig=${kubeconfig}`,
    `--extender-address=${extender}`,
    `--webhook-address=${webhook}`,
    `--metrics-address=${operations}`,
    '--node-address=127.0.0.2',
    '--kubelet-port=0',
    ...flags,
  ]);
  const probe = async (path) => {
    const { status, text } = await fetchText(`http://${operations}${path}`);
    return `${status} ${text.trim()}`;
  };
  return { ...started, extender, metricsUrl: `http://${operations}/metrics`, probe };
}
