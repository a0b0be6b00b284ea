// What the lab's real API servers can show of features that only later versions have.
import { expect } from 'chai';
import { fieldDroppedBy } from '../../src/controllers/pods/creation.ts';
import { fieldDroppedFrom } from '../../src/controllers/pods/updating.ts';
import { Pods } from '../../src/kube/kinds.ts';
import { aJob, aPod } from '../support/builders.ts';
import { succeeds } from '../support/lab-process.ts';
import { aTenant, labWith } from '../support/offloading.ts';
import { storedClient } from '../support/remotes.ts';

describe('features of a newer Kubernetes', () => {
  let lab, tenant;
  before(async () => {
    lab = await labWith({ east: { cpu: 3 } });
    tenant = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
  });

  describe("in a dry run with a remote's stored credential", () => {
    let client, copy;
    const mounts = (fields) => [{ name: 'tmp', mountPath: '/tmp', ...fields }];
    const volumes = [{ name: 'tmp', emptyDir: {} }];
    before(async () => {
      await tenant.createPod('running', { cpu: '0', volumes });
      await tenant.expectRunsIn('running', 'east');
      [client, copy] = [await storedClient(lab, 'east'), await tenant.copy('running')];
    });
    after(() => client?.transport.disconnect());

    for (const [field, changes] of Object.entries({
      // Kubernetes 1.34 knows this one, and has its feature gate off.
      'spec.hostnameOverride': { hostnameOverride: 'other' },
      'spec.volumes.emptyDir.mode': { volumes: [{ name: 'tmp', emptyDir: { mode: 0o700 } }] },
      "a container's volumeMounts.novelty": {
        containers: [{ name: 'main', image: 'work', volumeMounts: mounts({ novelty: true }) }],
      },
    })) {
      it(`shows that ${field} would be dropped`, async () => {
        const { namespace, labels, annotations } = copy.metadata;
        const spec = { ...copy.spec, nodeName: undefined, ...changes };
        const tried = { metadata: { name: 'tried', namespace, labels, annotations }, spec };
        expect(await fieldDroppedBy(client, tried)).to.equal(field);
      });
    }

    it('shows that a debug container would lose noexec, and does not add it', async () => {
      const debug = { name: 'debug', image: 'work', volumeMounts: mounts({ bindMountOptions: ['noexec'] }) };
      const patch = { spec: { ephemeralContainers: [debug] } };
      const dropped = await fieldDroppedFrom(client, copy, {
        patch,
        subresource: 'ephemeralcontainers',
        container: 'debug',
      });
      expect(dropped).to.equal("a container's volumeMounts.bindMountOptions");
      expect((await client.get(Pods, copy.metadata)).spec.ephemeralContainers).to.equal(undefined);
    });
  });

  it('sends a pod with a recent field that the remote keeps', async () => {
    await tenant.createPod('confined', { cpu: '0', securityContext: { supplementalGroupsPolicy: 'Strict' } });
    await tenant.expectRunsIn('confined', 'east');
    expect((await tenant.copy('confined')).spec.securityContext.supplementalGroupsPolicy).to.equal('Strict');
  });

  it("explains a Job's own gang policy, and a pod whose group home does not serve", async () => {
    const job = aJob({ ...tenant.ref('job'), cpu: '1' });
    Object.assign(job.spec, { parallelism: 4, completions: 4, scheduling: { schedulingPolicy: { gang: {} } } });
    const pod = aPod(tenant.ref('pod'));
    Object.assign(pod.spec, { schedulingGroup: { podGroupName: 'group' } });
    const input = [job, pod].map((object) => JSON.stringify(object)).join('\n---\n');
    const { stdout } = await succeeds(lab.cli(['explain', '-f', '-'], { input }));
    expect(stdout).to.match(/the whole gang would stay Pending[^]*east +refused +- +3 of 4/);
    expect(stdout).to.include('its PodGroup group cannot be read');
  });
});
