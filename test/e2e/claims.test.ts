import { expect } from 'chai';
import { Claims, PersistentVolumes } from '../../src/kube/kinds.ts';
import { concurrently } from '../support/concurrently.ts';
import { expectEvent } from '../support/events.ts';
import type { Lab, LabCluster } from '../support/lab.ts';
import { aTenant, labWith } from '../support/offloading.ts';
import { onlyOn, preferablyOn } from '../support/policies.ts';
import { eventually } from '../support/waiting.ts';

const MOUNTING = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'work' } }] };

async function boundClaim({ client }: LabCluster, namespace: string, name: string) {
  const [volumeName, accessModes, size] = [`${namespace}-${name}`, ['ReadWriteMany'], { storage: '1Gi' }];
  const volume = {
    metadata: { name: volumeName },
    spec: { accessModes, capacity: size, nfs: { server: '127.0.0.1', path: '/work' } },
  };
  const claim = { metadata: { namespace, name }, spec: { accessModes, volumeName, resources: { requests: size } } };
  await client.create(PersistentVolumes, volume);
  // A claim that arrives before the controller has seen its volume is bound only at a resync, every 15 seconds.
  await eventually(async () =>
    expect(await client.get(PersistentVolumes, volume.metadata)).to.nested.include({ 'status.phase': 'Available' }),
  );
  await client.create(Claims, claim);
  await eventually(async () =>
    expect(await client.get(Claims, claim.metadata)).to.nested.include({ 'status.phase': 'Bound' }),
  );
}

describe('volume claims', () => {
  let lab: Lab;
  before(async () => {
    lab = await labWith({ home: {}, east: {}, west: {} });
  });

  concurrently({
    'a mapped claim runs remotely on the mapped name': async () => {
      const tenant = await aTenant(lab, { ...onlyOn('east'), volumeClaims: [{ name: 'work', remoteName: 'scratch' }] });
      const namespace = await tenant.remoteNamespace();
      await Promise.all([boundClaim(lab.home, tenant.namespace, 'work'), boundClaim(lab.east, namespace, 'scratch')]);
      await tenant.createPod('pod', MOUNTING);
      await tenant.expectRunsIn('pod', 'east');
      expect((await tenant.copy('pod')).spec.volumes).to.deep.equal([
        { name: 'data', persistentVolumeClaim: { claimName: 'scratch' } },
      ]);
    },

    'a claim mapped on one remote sends the pod to that one': async () => {
      const volumeClaims = [{ name: 'work', remoteName: 'scratch', cluster: 'west' }];
      const tenant = await aTenant(lab, { podOffloadingStrategy: 'Remote', volumeClaims });
      const namespace = await tenant.remoteNamespace();
      await Promise.all([boundClaim(lab.home, tenant.namespace, 'work'), boundClaim(lab.west, namespace, 'scratch')]);
      await tenant.createPod('pod', MOUNTING);
      await tenant.expectRunsIn('pod', 'west');
    },

    'an unmapped claim stays home, and explain says why': async () => {
      const tenant = await aTenant(lab, preferablyOn('east'));
      await boundClaim(lab.home, tenant.namespace, 'work');
      await tenant.createPod('pod', MOUNTING);
      await tenant.createPod('forced', { ...MOUNTING, runtimeClassName: 'spillway' });
      await tenant.expectRunsIn('pod', 'home');
      await tenant.expectWaiting('forced', /spec.volumes\[data\].*work is not mapped/);
      const { stdout, stderr } = await lab.cli(['explain', 'pod', '-n', tenant.namespace]);
      expect(stdout, stderr).to.match(/east .*the claim work is not mapped .*volumeClaims/);
    },

    'a mapped claim that the remote lacks is named at home': async () => {
      const tenant = await aTenant(lab, { ...onlyOn('east'), volumeClaims: [{ name: 'work', remoteName: 'absent' }] });
      await boundClaim(lab.home, tenant.namespace, 'work');
      await tenant.createPod('pod', MOUNTING);
      await expectEvent(tenant, 'pod', 'FailedScheduling', /east: .*"absent" not found/);
    },
  });
});
