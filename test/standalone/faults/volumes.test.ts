import { expect } from 'chai';
import { Claims, PersistentVolumes, RemoteClusters } from '../../../src/kube/kinds.ts';
import { allowAgain, refuseCreating } from '../../support/admission-policies.ts';
import { addDiskClasses, createClaim, expectKept, remoteClaims, runWithClaim } from '../../support/claims.ts';
import { expectEvent } from '../../support/events.ts';
import { succeeds } from '../../support/lab-process.ts';
import { aTenant, changeRemote } from '../../support/offloading.ts';
import { onlyOn } from '../../support/policies.ts';
import { mounting } from '../../support/volumes.ts';
import { eventually, fetchText } from '../../support/waiting.ts';
import { endSpillway, faultLab } from './lab.ts';

const PATIENCE = { timeoutMs: 60_000 };

describe('provisioned volumes, when things go', function () {
  this.timeout(180_000);
  let lab;
  before(async () => {
    lab = await faultLab();
    await Promise.all([addDiskClasses(lab), changeRemote(lab, 'west', { price: 'high' }, { cost: 5 })]);
  });

  it('a refused claim goes to another remote, and a leader that is killed between two steps leaves one remote claim', async () => {
    const [accessModes, size] = [['ReadWriteOnce'], { storage: '1Gi' }];
    const claim = {
      metadata: { namespace: 'default', name: 'refused' },
      spec: { accessModes, resources: { requests: size } },
    };
    const volume = {
      metadata: { name: 'example' },
      spec: { accessModes, capacity: size, hostPath: { path: '/none' }, claimRef: { name: 'made' } },
    };
    await refuseCreating(lab.east, Claims, "object.metadata.name.startsWith('refused')", claim);
    await refuseCreating(lab.home, PersistentVolumes, "object.spec.claimRef.name == 'made'", volume);
    const tenant = await aTenant(lab, {});
    const names = ['made', 'refused'];
    for (const name of names) {
      await createClaim(tenant, name);
      await tenant.createPod(name, mounting(name));
    }
    await expectEvent(tenant, 'refused', 'ProvisioningFailed', /east: .*held up/);
    await tenant.expectRunsIn('refused', 'west');
    await eventually(async () => expect(await remoteClaims(tenant)).to.have.length(2));
    await endSpillway('SIGKILL');
    await lab.home.client.patch(RemoteClusters, { name: 'west' }, { spec: { cost: 0 } });
    for (const cluster of [lab.home, lab.east]) await allowAgain(cluster);

    for (const name of names)
      await eventually(async () => expect((await tenant.pod(name)).status.phase).to.equal('Running'), PATIENCE);
    const made = (await remoteClaims(tenant)).map(({ cluster, metadata }) => [
      cluster,
      metadata.annotations['spillway.dev/home-uid'],
      metadata.name,
    ]);
    const expected = names.map(async (name) => [
      name === 'made' ? 'east' : 'west',
      (await lab.home.client.get(Claims, tenant.ref(name))).metadata.uid,
      (await tenant.copy(name)).spec.volumes[0].persistentVolumeClaim.claimName,
    ]);
    expect(made).to.deep.equal(await Promise.all(expected));
    expect((await fetchText(lab.info().spillway.metricsUrl)).text).to.include('spillway_volumes{remote="east"} 1');
  });

  it('remote remove refuses while there are volumes, and with --abandon lists them and deletes none', async () => {
    const tenant = await aTenant(lab, onlyOn('east'));
    const claim = await runWithClaim(tenant, 'east');
    const refused = await lab.cli(['remote', 'remove', 'east', '--drain']);
    expect([refused.code, refused.stderr]).to.satisfy(
      ([code, said]) => code === 1 && said.includes(claim.metadata.name),
    );
    await tenant.expectKeepsRunningIn('pod', 'east');
    expect((await succeeds(lab.cli(['remote', 'remove', 'east', '--abandon']))).stdout).to.include(claim.metadata.name);
    await expectKept(tenant, [claim]);
  });

  it('deleting the RemoteCluster deletes no claim, and a pod finds its data once the remote is added again', async () => {
    const tenant = await aTenant(lab, onlyOn('west'));
    const claim = await runWithClaim(tenant, 'west');
    await lab.home.client.delete(RemoteClusters, { name: 'west' });
    await succeeds(lab.home.kubectl(['delete', 'pods', '-A', '--field-selector=spec.nodeName=spillway-west']));
    await eventually(
      async () => expect(await lab.home.client.get(RemoteClusters, { name: 'west' })).to.equal(undefined),
      PATIENCE,
    );
    await expectKept(tenant, [claim]);
    await succeeds(lab.cli(['remote', 'add', 'west', '--remote-kubeconfig', lab.west.kubeconfig]));
    await tenant.createPod('again', mounting('data'));
    await tenant.expectRunsIn('again', 'west');
    await expectKept(tenant, [claim]);
  });
});
