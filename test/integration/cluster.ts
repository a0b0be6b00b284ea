import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { expect } from 'chai';
import { DEFAULT_NAMESPACE } from '../../src/api/names.ts';
import { Namespaces, Policies, RemoteClusters } from '../../src/kube/kinds.ts';
import { hasExited, ROOT } from '../support/lab-process.ts';
import { privateLab } from '../support/lab.ts';
import { eventually } from '../support/waiting.ts';

let lab;

/** Home has the CRDs, east has nothing, and Spillway does not run. */
export async function bareLab() {
  if (lab && !hasExited(lab.process)) return lab;
  const started = await privateLab({ remotes: ['east'], spillway: false });
  const { client } = started.home;
  const applied = await started.home.kubectl(['create', '-f', join(ROOT, 'manifests/chart/crds')]);
  expect(applied.code, applied.stderr).to.equal(0);
  await client.create(Namespaces, { metadata: { name: DEFAULT_NAMESPACE } });
  for (const kind of [Policies, RemoteClusters]) await eventually(() => client.list(kind));
  return (lab = started);
}

/** The bare lab's home, filled in before the suite runs. */
export function useCluster() {
  const home = {};
  before(async () => {
    const { client } = (await bareLab()).home;
    Object.assign(home, { client, access: client.transport.access });
  });
  return home;
}

export async function aNamespace(client) {
  const name = `test-${randomBytes(3).toString('hex')}`;
  await client.create(Namespaces, { metadata: { name } });
  return name;
}
