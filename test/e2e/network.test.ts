import { expect } from 'chai';
import { uidOf, type Service } from '../../src/api/objects.ts';
import { EndpointSlices, Pods, Services } from '../../src/kube/kinds.ts';
import { aJob } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { expectEvent } from '../support/events.ts';
import type { Lab, LabCluster } from '../support/lab.ts';
import { aTenant, changeRemote, create, labWith, type Tenant } from '../support/offloading.ts';
import { onlyOn, preferablyOn } from '../support/policies.ts';
import { consistently, eventually } from '../support/waiting.ts';

const WEB = { labels: { app: 'web' } };

async function endpointsIn({ client }: LabCluster, namespace: string) {
  const slices = await client.list(EndpointSlices, { namespace, labelSelector: 'kubernetes.io/service-name=web' });
  return slices.flatMap((slice) => slice.endpoints ?? []).flatMap(({ addresses }) => addresses);
}

const expectEndpoints = (cluster: LabCluster, namespace: string, ...wanted: (string | undefined)[]) =>
  eventually(async () => expect(await endpointsIn(cluster, namespace)).to.have.members(wanted));

const serviceIn = ({ client }: LabCluster, namespace: string) => client.get(Services, { namespace, name: 'web' });

describe('networks', () => {
  let lab: Lab;
  before(async () => {
    lab = await labWith({ home: { cpu: 2 }, east: { cpu: 16 }, west: { cpu: 16 } });
    await changeRemote(lab, 'west', { case: 'network' }, { network: 'Routed' });
  });

  const serve = (tenant: Tenant, spec: Service['spec'] = {}) =>
    lab.home.client.create(Services, {
      metadata: tenant.ref('web'),
      spec: { selector: WEB.labels, ports: [{ port: 80 }], ...spec },
    });

  concurrently({
    'Isolated: a pod that a Service selects stays home, and others leave without publishing an IP': async () => {
      const tenant = await aTenant(lab);
      await serve(tenant);
      await tenant.offload(preferablyOn('east'));
      await tenant.createPod('served', WEB);
      await tenant.createPod('other');
      await tenant.expectRunsIn('served', 'home');
      await tenant.expectRunsIn('other', 'east');
      const namespace = await tenant.remoteNamespace();
      await consistently(async () => {
        expect((await tenant.pod('other'))!.status).not.to.have.any.keys('podIP', 'podIPs');
        expect(await serviceIn(lab.east, namespace)).to.equal(undefined);
      });
    },

    'Isolated: a remote-only pod that a Service selects runs, with a warning and no endpoint': async () => {
      const tenant = await aTenant(lab, onlyOn('east'));
      await serve(tenant);
      await tenant.createPod('pod', WEB);
      await tenant.expectRunsIn('pod', 'east');
      await expectEvent(tenant, 'pod', 'ServiceUnreachable', /the Service web selects this pod.*Isolated/);
      await consistently(async () => expect(await endpointsIn(lab.home, tenant.namespace)).to.deep.equal([]));
    },

    'Isolated: a headless Service is there for as long as a copy that it selects': async () => {
      const tenant = await aTenant(lab, preferablyOn('east'));
      const namespace = await tenant.remoteNamespace();
      await serve(tenant, { clusterIP: 'None' });
      await tenant.createPod('pod', WEB);
      await tenant.expectRunsIn('pod', 'east');
      await expectEndpoints(lab.east, namespace, (await tenant.copy('pod')).status?.podIP);
      expect((await serviceIn(lab.east, namespace))?.spec?.clusterIP).to.equal('None');
      const slices = () => lab.east.client.list(EndpointSlices, { namespace });
      const made = (await slices()).map(uidOf);
      await tenant.createPod('peer', WEB);
      await tenant.expectRunsIn('peer', 'east');
      await expectEndpoints(lab.east, namespace, ...(await tenant.copies()).map(({ status }) => status?.podIP));
      expect((await slices()).map(uidOf), "the remote's own slices").to.have.members(made);
      for (const name of ['pod', 'peer']) await lab.home.client.delete(Pods, tenant.ref(name));
      await eventually(async () => expect(await serviceIn(lab.east, namespace)).to.equal(undefined));
    },

    'Isolated: a Job with a subdomain that fits whole nowhere stays in the cluster of its first pod': async () => {
      const expectJob = async (tenant: Tenant, cpu: string, nodes: (string | undefined)[], why: RegExp) => {
        await create(lab.home, aJob({ ...tenant.ref('mpi'), subdomain: 'mpi', cpu }, { parallelism: 3 }));
        const waiting = await eventually(async () => {
          const pods = await tenant.pods();
          expect(pods.map(({ spec }) => spec.nodeName)).to.have.members(nodes);
          return pods.find(({ spec }) => !spec.nodeName)!;
        });
        await tenant.expectWaiting(waiting.metadata.name, why);
      };
      const { clusterSelector } = onlyOn('east');
      await expectJob(
        await aTenant(lab, { clusterSelector, budget: { cpu: '2' } }),
        '1',
        ['home-1', 'home-1', undefined],
        /east: .*other pods are at home/,
      );
      await expectJob(
        await aTenant(lab, { clusterSelector }),
        '6',
        ['spillway-east', 'spillway-east', undefined],
        /east: .*less than 6 cpu free/,
      );
    },

    "Isolated: such a Job's later pods follow the first, though home has room": async () => {
      const tenant = await aTenant(lab, preferablyOn('east'));
      await create(lab.home, aJob({ ...tenant.ref('mpi'), subdomain: 'mpi' }, { parallelism: 1 }));
      const expectOnEast = (count: number) =>
        eventually(async () =>
          expect((await tenant.pods()).map(({ spec }) => spec.nodeName)).to.deep.equal(
            Array(count).fill('spillway-east'),
          ),
        );
      await expectOnEast(1);
      const patch = (kind: string, name: string, spec: object) =>
        lab.home.kubectl(['patch', kind, name, '-n', tenant.namespace, '--type=merge', '-p', JSON.stringify({ spec })]);
      expect((await patch('namespaceoffloading', 'offloading', { preference: 'LocalFirst' })).code).to.equal(0);
      await eventually(async () =>
        expect((await tenant.policy()).status?.conditions?.[0]?.observedGeneration).to.equal(2),
      );
      await patch('job', 'mpi', { parallelism: 3 });
      await expectOnEast(3);
    },

    "Routed: home's Service has the copy, and the remote's has home's pods, through every change": async () => {
      const tenant = await aTenant(lab, preferablyOn('west'));
      const namespace = await tenant.remoteNamespace();
      await serve(tenant, { type: 'NodePort' });
      await tenant.createPod('here', { ...WEB, nodeName: 'home-1' });
      await tenant.createPod('there', WEB);
      const here = (await tenant.expectRunsIn('here', 'home')).status?.podIP;
      await tenant.expectRunsIn('there', 'west');
      const there = (await tenant.copy('there')).status?.podIP;
      await expectEndpoints(lab.home, tenant.namespace, here, there);
      await expectEndpoints(lab.west, namespace, here, there);
      expect((await serviceIn(lab.west, namespace))?.spec)
        .to.include({ type: 'ClusterIP' })
        .and.not.have.property('selector');

      await lab.home.client.delete(Pods, tenant.ref('here'));
      await expectEndpoints(lab.west, namespace, there);
      await lab.home.client.patch(Services, tenant.ref('web'), { spec: { ports: [{ port: 8080 }] } });
      await eventually(async () =>
        expect((await serviceIn(lab.west, namespace))?.spec?.ports?.[0]?.port).to.equal(8080),
      );
      await lab.home.client.delete(Services, tenant.ref('web'));
      await expectEndpoints(lab.west, namespace);
      await eventually(async () => expect(await serviceIn(lab.west, namespace)).to.equal(undefined));
    },

    "Routed: someone else's Service of the same name is left alone, and home is told": async () => {
      const tenant = await aTenant(lab, onlyOn('west'));
      const namespace = await tenant.remoteNamespace();
      const theirs = await lab.west.client.create(Services, {
        metadata: { namespace, name: 'web' },
        spec: { ports: [{ port: 9 }] },
      });
      await serve(tenant);
      await expectEvent(tenant, 'web', 'NotCopied', /west: .*already exists/);
      await consistently(async () => expect(await serviceIn(lab.west, namespace)).to.deep.equal(theirs));
    },
  });
});
