import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { RemoteClusters } from '../../../src/kube/kinds.ts';
import { succeeds } from '../../support/lab-process.ts';
import { sharedLab } from '../../support/lab.ts';
import { packPostgres } from '../../tunnel/images.ts';
import { addTunnel, labFlags } from '../../tunnel/lab.ts';

const prepared = new WeakSet();
let postgres;

/** The one lab of this folder's suites. East costs less than west, and both have a tunnel. */
export async function tunnelLab() {
  if (!postgres) {
    const dir = mkdtempSync(join(tmpdir(), 'spillway-postgres-'));
    process.once('exit', () => rmSync(dir, { recursive: true }));
    postgres = packPostgres(dir);
  }
  const lab = await sharedLab(labFlags('home,east,west', [postgres]));
  if (prepared.has(lab)) return lab;
  await Promise.all(['east', 'west'].map((name) => succeeds(addTunnel(lab, name))));
  await lab.home.client.patch(RemoteClusters, { name: 'west' }, { spec: { cost: 2 } });
  prepared.add(lab);
  return lab;
}
