// Upgrades a lab that a release started, as `helm upgrade` would upgrade a cluster.
import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { Leases } from '../../src/kube/kinds.ts';
import { MAIN, ROOT, succeeds } from '../support/lab-process.ts';
import { eventually, fetchText } from '../support/waiting.ts';

const SYSTEM = 'spillway-system';
const SCHEDULER = 'spillway-scheduler';
/** The lab runs Spillway and its scheduler as processes, in place of these. */
const WORKLOAD_KINDS = ['Deployment', 'Service', 'PodDisruptionBudget'];

const newManifests = () =>
  parseAllDocuments(readFileSync(join(ROOT, 'manifests/install.yaml'), 'utf8'), { version: '1.1' }).map((document) =>
    document.toJS(),
  );

/** Applies the new install.yaml over the released objects. It creates the kinds that the release did not have. */
async function applyNewManifests(lab) {
  const items = newManifests().filter(({ kind }) => !WORKLOAD_KINDS.includes(kind));
  for (const webhook of items.flatMap(({ webhooks = [] }) => webhooks)) {
    webhook.clientConfig = { url: lab.info().spillway.webhookUrl + (webhook.clientConfig.service.path ?? '') };
  }
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  await succeeds(lab.home.kubectl(['apply', '-f', '-'], { input }));
}

/** Gives the lab's second scheduler the new configuration, with the lab's own kubeconfig and extender address. */
function writeNewSchedulerConfig(lab) {
  const file = join(lab.dir, 'lab-state/spillway/scheduler.yaml');
  const { kubeconfig } = parse(readFileSync(file, 'utf8')).clientConnection;
  const { data } = newManifests().find(({ kind, metadata }) => kind === 'ConfigMap' && metadata.name === SCHEDULER);
  const config = parse(data['config.yaml']);
  config.clientConnection = { ...config.clientConnection, kubeconfig };
  for (const extender of config.extenders) extender.urlPrefix = lab.info().spillway.extenderUrl;
  writeFileSync(file, stringify(config));
}

/** Ends Spillway and its scheduler, as a rollout ends their pod, and resolves once the lab's replacements both lead. */
async function restartSpillway(lab) {
  const schedulerLeader = async () =>
    (await lab.home.client.get(Leases, { namespace: SYSTEM, name: SCHEDULER })).spec.holderIdentity;
  const [{ pids }, oldLeader] = [lab.info(), await schedulerLeader()];
  for (const part of ['spillway', SCHEDULER]) process.kill(pids[part], 'SIGTERM');
  await eventually(
    async () => {
      const { pid, metricsUrl } = lab.info().spillway;
      expect(pid, "Spillway's pid").not.to.equal(pids.spillway);
      const { status, text } = await fetchText(new URL('/readyz', metricsUrl));
      expect(status, text).to.equal(200);
      expect((await fetchText(metricsUrl)).text).to.match(/^spillway_leader 1$/m);
      expect(await schedulerLeader(), "the scheduler's leader").not.to.be.oneOf([oldLeader, '', undefined]);
    },
    { timeoutMs: 60_000 },
  );
}

/** `releaseDir` is the folder that the release was built in. */
export async function takeOver(lab, releaseDir) {
  await applyNewManifests(lab);
  writeNewSchedulerConfig(lab);
  // The lab restarts Spillway from this path, and Node follows the link to the new build and its dependencies.
  rmSync(join(releaseDir, 'dist'), { recursive: true });
  symlinkSync(dirname(MAIN), join(releaseDir, 'dist'));
  await restartSpillway(lab);
}
