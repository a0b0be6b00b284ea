import { expect } from 'chai';
import { Claims, RemoteClusters } from '../../../src/kube/kinds.ts';
import { allowAgain, refuseCreating } from '../../support/admission-policies.ts';
import { addDiskClasses, createClaim, expectKept, remoteClaims, runWithClaim } from '../../support/claims.ts';
import { expectEvent } from '../../support/events.ts';
import { succeeds } from '../../support/lab-process.ts';
import { aTenant, changeRemote } from '../../support/offloading.ts';
import { onlyOn } from '../../support/policies.ts';
import { claimSpec, mounting } from '../../support/volumes.ts';
import { eventually } from '../../support/waiting.ts';
import { faultLab } from './lab.ts';

const PATIENCE = { timeoutMs: 60_000 };

describe('provisioned volumes, when things go', function () {
  this.timeout(180_000);
  let lab;
  before(async () => {
    lab = await faultLab();
    await Promise.all([addDiskClasses(lab), changeRemote(lab, 'west', { price: 'high' }, { cost: 5 })]);
  });

  it("a claim that a remote's admission policy refuses goes to another remote", async () => {
    const example = { metadata: { namespace: 'default', name: 'refused' }, spec: claimSpec() };
    await refuseCreating(lab.east, Claims, "object.metadata.name.startsWith('refused')", example);
    try {
      const tenant = await aTenant(lab, {});
      await createClaim(tenant, 'refused');
      await tenant.createPod('refused', mounting('refused'));
      await expectEvent(tenant, 'refused', 'ProvisioningFailed', /east: .*held up/);
      await tenant.expectRunsIn('refused', 'west');
      expect((await remoteClaims(tenant)).map(({ cluster }) => cluster)).to.deep.equal(['west']);
    } finally {
      await allowAgain(lab.east);
    }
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
