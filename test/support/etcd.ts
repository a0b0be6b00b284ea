// Backs up, restores and wipes a lab cluster's etcd. The cluster keeps its address, its CA and its token key, and
// Spillway is never restarted.
import { mkdtempSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { DEFAULT_NAMESPACE, SCHEDULER_NAME } from '../../src/api/names.ts';
import { Leases, ServiceAccounts } from '../../src/kube/kinds.ts';
import { freePort, LOOPBACK } from '../../src/lab/ports.ts';
import { inParallel } from './in-parallel.ts';
import { run, start, succeeds } from './lab-process.ts';
import type { Lab } from './lab.ts';
import { eventually, fetchText } from './waiting.ts';

const RESTART = { timeoutMs: 60_000 };
const env = { ETCD_UNSUPPORTED_ARCH: process.arch };

const etcdOf = (lab: Lab, cluster: string) => lab.info().clusters[cluster]!.etcd;
const binary = (lab: Lab, name: string) => join(dirname(lab.info().kubectl), name);
const etcdctl = (lab: Lab, ...args: string[]) => succeeds(run(binary(lab, 'etcdctl'), args, { env }));
const scratch = (lab: Lab, cluster: string, name: string) =>
  join(mkdtempSync(`${etcdOf(lab, cluster).dataDir}-`), name);

async function callEtcd(url: string, path: string, body: object): Promise<number> {
  const response = await fetch(`${url}/v3/kv/${path}`, { method: 'POST', body: JSON.stringify(body) });
  return Number(((await response.json()) as { header: { revision: string } }).header.revision);
}

const FILLER = { key: btoa('/filler') };

/** The cluster's latest resourceVersion. */
export const revisionOf = (lab: Lab, cluster = 'home') => callEtcd(etcdOf(lab, cluster).url, 'range', FILLER);

/** Returns the path of the snapshot, which goes with the lab's folder. */
export async function snapshotEtcd(lab: Lab, cluster = 'home'): Promise<string> {
  const path = scratch(lab, cluster, 'snapshot.db');
  await etcdctl(lab, `--endpoints=${etcdOf(lab, cluster).url}`, 'snapshot', 'save', path);
  return path;
}

export interface RestoreOptions {
  cluster?: string;
  /** The revision is raised to this before the API server starts, as the writes of a busy cluster would soon raise it. */
  revision?: number;
  /** With `revision`, this does what `etcdutl snapshot restore --bump-revision --mark-compacted` does in a later etcd. */
  isCompacted?: boolean;
}

async function raiseRevision(lab: Lab, dataDir: string, { revision = 0, isCompacted }: RestoreOptions) {
  const [url, peerUrl] = [`http://${LOOPBACK}:${await freePort()}`, `http://${LOOPBACK}:${await freePort()}`];
  const urls = [`--listen-client-urls=${url}`, `--advertise-client-urls=${url}`, `--listen-peer-urls=${peerUrl}`];
  const etcd = start(binary(lab, 'etcd'), [`--data-dir=${dataDir}`, ...urls], { env });
  try {
    await eventually(async () => expect((await fetchText(`${url}/health`)).status).to.equal(200));
    await inParallel(revision - (await callEtcd(url, 'range', FILLER)), () => callEtcd(url, 'put', FILLER));
    if (isCompacted) await callEtcd(url, 'compaction', { revision, physical: true });
  } finally {
    etcd.child.kill('SIGTERM');
    await etcd.done;
  }
}

/** As Kubernetes advises, the API server, the controller manager and the schedulers are restarted on the new data. */
async function replaceData(lab: Lab, cluster: string, dataDir: string | undefined): Promise<void> {
  const { pids } = lab.info();
  const own = (...programs: string[]) => programs.map((program) => `${cluster}.${program}`);
  const servers = own('kube-apiserver', 'etcd');
  const clients = [
    ...own('kube-controller-manager', 'kube-scheduler'),
    ...(cluster === 'home' ? [SCHEDULER_NAME] : []),
  ];
  const signal = (parts: string[], name: string) =>
    parts.forEach((part) => pids[part] && process.kill(pids[part], name));
  signal([...clients, ...servers], 'SIGSTOP');
  const live = etcdOf(lab, cluster).dataDir;
  renameSync(live, scratch(lab, cluster, 'replaced'));
  if (dataDir) renameSync(dataDir, live);
  // The lab starts each part again when it has ended.
  signal(servers, 'SIGKILL');
  const { client } = lab.clusters[cluster]!;
  await eventually(async () => expect(await text(await client.open({ path: '/readyz' }))).to.equal('ok'), RESTART);
  // The second scheduler would otherwise wait out its predecessor's Lease.
  await client.delete(Leases, { namespace: DEFAULT_NAMESPACE, name: SCHEDULER_NAME });
  signal(clients, 'SIGKILL');
  await eventually(() => clients.every((part) => !pids[part] || lab.info().pids[part] !== pids[part]), RESTART);
  const account = { namespace: 'default', name: 'default' };
  await eventually(async () => !!(await client.get(ServiceAccounts, account)), RESTART);
}

/** Resolves once the API server is ready again. */
export async function restoreEtcd(lab: Lab, snapshot: string, options: RestoreOptions = {}): Promise<void> {
  const { cluster = 'home' } = options;
  const { peerUrl } = etcdOf(lab, cluster);
  const dataDir = scratch(lab, cluster, 'restored');
  const membership = [`--initial-cluster=default=${peerUrl}`, `--initial-advertise-peer-urls=${peerUrl}`];
  await etcdctl(lab, 'snapshot', 'restore', snapshot, `--data-dir=${dataDir}`, ...membership);
  if (options.revision) await raiseRevision(lab, dataDir, options);
  await replaceData(lab, cluster, dataDir);
}

/** Leaves a new and empty cluster, with another `kube-system` UID. Whatever the lab had installed in it is gone too. */
export const wipeEtcd = (lab: Lab, cluster = 'home') => replaceData(lab, cluster, undefined);
