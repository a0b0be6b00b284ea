import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { systemClock } from '../../src/kube/clock.ts';
import { pause } from '../../src/kube/pause.ts';
import { freePort } from '../../src/lab/ports.ts';
import { inParallel } from '../support/in-parallel.ts';
import { aTenant, ownLabWith } from '../support/offloading.ts';

const NAMESPACES = 300;
const SETTLING_MS = 8000;
const WATCHED_MS = 20_000;

/** Counts what a restarted Spillway writes, by the API servers' audit logs. */
export async function benchRestart(): Promise<void> {
  // As in a real installation, the kubelet port is fixed. The lab's would change with the restart, and so would the Node.
  const spillwayArgs = [`--kubelet-port=${await freePort()}`];
  const lab = await ownLabWith({ east: {} }, { labArgs: ['--audit'], spillwayArgs });
  const writes = () =>
    Object.keys(lab.clusters).flatMap((cluster) =>
      readFileSync(join(lab.dir, 'logs', `${cluster}.audit.log`), 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter(({ userAgent, verb }) => userAgent === 'spillway' && !['get', 'list', 'watch'].includes(verb)),
    );
  try {
    // So that the remote, too, can tell Spillway from the benchmark.
    await lab.cli(['remote', 'add', 'east', '--remote-kubeconfig', lab.east.kubeconfig]);
    await inParallel(NAMESPACES, () => aTenant(lab, {}));
    await pause(systemClock, SETTLING_MS);
    const earlier = new Set(writes().map(({ auditID }) => auditID));
    process.kill(lab.info().spillway!.pid!, 'SIGTERM');
    await pause(systemClock, WATCHED_MS);
    const counts = {};
    for (const { auditID, objectRef } of writes())
      if (!earlier.has(auditID)) counts[objectRef.resource] = (counts[objectRef.resource] ?? 0) + 1;
    console.log(`Writes in a restart with ${NAMESPACES} namespaces: ${JSON.stringify(counts)} (target: leases only)`);
  } finally {
    await lab.stop();
  }
}
