import { expect } from 'chai';
import { remoteNameOf } from '../../src/api/names.ts';
import { succeeds } from './lab-process.ts';
import { Tenant } from './offloading.ts';
import { eventually } from './waiting.ts';

/** What `explain -f` says of each workload. `source` is a path, or `-` for the input. */
export async function verdictsOf(lab, source, input?) {
  const { stdout, stderr } = await succeeds(lab.cli(['explain', '-f', source, '-o', 'json'], { input }));
  expect(stderr).to.equal('');
  return JSON.parse(stdout).pods;
}

/** Once the workload has been applied, a pod of it goes where the verdict says, or they all wait with a reason. */
export function expectVerdictHolds(lab, { kind, namespace, name, destination, preemption }) {
  const tenant = new Tenant(lab, namespace);
  const expected = destination ?? preemption?.remote;
  const isOurs = ({ metadata }) => (kind === 'Pod' ? metadata.name === name : metadata.name.startsWith(`${name}-`));
  return eventually(async () => {
    const pods = (await tenant.pods()).filter(isOurs);
    const clusters = pods.flatMap(({ spec }) => (spec.nodeName ? (remoteNameOf(spec.nodeName) ?? 'home') : []));
    const what = `${kind} ${namespace}/${name}`;
    if (expected) return void expect(clusters, what).to.include(expected);
    expect([pods.length > 0, clusters], what).to.deep.equal([true, []]);
    expect(await tenant.whyUnschedulable(pods[0]), what).to.include('east: ');
  });
}
