import { expect } from 'chai';
import { DeviceClasses, Nodes, Pods, ResourceClaims, ResourceSlices } from '../../src/kube/kinds.ts';
import { DEVICES_ANNOTATION } from '../../src/lab/devices.ts';
import { aPod } from '../support/builders.ts';
import { privateLab } from '../support/lab.ts';
import { create } from '../support/offloading.ts';
import { aClaimTemplate, claiming, withMemoryOf } from '../support/resource-claims.ts';
import { eventually } from '../support/waiting.ts';

const bareLab = (...labArgs) => privateLab({ remotes: ['east'], spillway: false, labArgs });

async function deviceCounts({ client }) {
  return Object.fromEntries(
    (await client.list(ResourceSlices)).map(({ spec }) => [spec.nodeName, spec.devices.length]),
  );
}

describe("the lab's devices", function () {
  this.timeout(150_000);
  let lab;

  describe('on Kubernetes 1.34', () => {
    before(async () => (lab = await bareLab('--devices=2', '--home-version=1.34', '--remote-version=1.34')));
    after(() => lab?.stop());

    it("go to the remotes' nodes by the flag, and follow each node's annotation", async () => {
      await Promise.all([
        lab.home.addNode('plain'),
        lab.east.addNode('usual'),
        lab.east.addNode('large', { devices: 8 }),
      ]);
      await eventually(async () => expect(await deviceCounts(lab.east)).to.deep.equal({ usual: 2, large: 8 }));
      expect(await lab.home.client.list(DeviceClasses)).to.deep.equal([]);

      await lab.east.client.patch(
        Nodes,
        { name: 'large' },
        { metadata: { annotations: { [DEVICES_ANNOTATION]: '1' } } },
      );
      await lab.east.client.delete(Nodes, { name: 'usual' });
      await eventually(async () => expect(await deviceCounts(lab.east)).to.deep.equal({ large: 1 }));
    });

    for (const name of ['home', 'east']) {
      it(`are allocated on ${name} to a pod that runs, and are freed when it ends`, async () => {
        const cluster = lab.clusters[name];
        await cluster.clear();
        await cluster.addNode('small', { devices: 1, deviceModel: 'L4' });
        await cluster.addNode('large', { devices: 1 });
        const template = aClaimTemplate({ name: 'large', namespace: 'default', selectors: [withMemoryOf('40Gi')] });
        await create(cluster, template);
        for (const pod of ['first', 'second'])
          await create(cluster, aPod({ name: pod, exitCode: 0, ...claiming(template) }));
        await eventually(async () => {
          const pods = await cluster.client.list(Pods);
          expect(pods.map(({ spec, status }) => `${status.phase} on ${spec.nodeName}`)).to.deep.equal(
            Array(2).fill('Succeeded on large'),
          );
          expect(await cluster.client.list(ResourceClaims)).to.deep.equal([]);
        });
      });
    }
  });

  it('are left out on Kubernetes 1.30, whose log says why', async () => {
    lab = await bareLab('--devices=2', '--home-version=1.30', '--remote-version=1.30');
    try {
      await lab.east.addNode('node');
      await eventually(() => expect(lab.log('east.kubelet')).to.include('does not serve resource.k8s.io/v1'));
    } finally {
      await lab.stop();
    }
  });
});
