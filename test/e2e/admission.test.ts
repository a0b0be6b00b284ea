import { expect } from 'chai';
import { Pods } from '../../src/kube/kinds.ts';
import { aDaemonSet, aPod, selecting, type PodOptions } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { succeeds } from '../support/lab-process.ts';
import { IS_ONE_SCHEDULER, type Lab } from '../support/lab.ts';
import { aTenant, create, labWith } from '../support/offloading.ts';
import { consistently, eventually } from '../support/waiting.ts';

const REMOTE = { podOffloadingStrategy: 'Remote' } as const;
const TOLERANT = { tolerations: [{ operator: 'Exists' }] };
const labelSelector = { matchLabels: { app: 'web' } };

const manifests: Record<string, PodOptions> = {
  'a selector and a toleration': { nodeSelector: { disk: 'ssd' }, tolerations: [{ key: 'spot', operator: 'Exists' }] },
  'affinities and a spread constraint': {
    affinity: {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: selecting('disk', 'ssd') },
      podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'disk', labelSelector }] },
    },
    topologySpreadConstraints: [{ maxSkew: 1, topologyKey: 'disk', whenUnsatisfiable: 'DoNotSchedule', labelSelector }],
  },
  'a forcing class and a selector': { runtimeClassName: 'spillway', nodeSelector: { disk: 'ssd' } },
  'a virtual nodeName': { nodeName: 'spillway-east' },
};

describe('admission', () => {
  let lab: Lab;
  before(
    async () =>
      (lab = await labWith({ home: { cpu: 2 }, east: { cpu: 500, labels: { disk: 'ssd' } }, west: { cpu: 500 } })),
  );

  const apply = (options: PodOptions, flags: string[] = []) =>
    lab.home.kubectl(['apply', ...flags, '-f', '-'], { input: JSON.stringify(aPod(options)) });

  const reapplying = Object.entries(manifests).flatMap(([what, options]) =>
    Object.entries({ 'client-side': [], 'server-side': ['--server-side'] }).map(([side, flags]) => [
      `a manifest with ${what} can be applied again, ${side}`,
      async () => {
        const tenant = await aTenant(lab, REMOTE);
        const applyAndRun = async () => {
          await succeeds(apply({ ...tenant.ref('pod'), ...options }, flags));
          const { metadata, spec } = await tenant.expectRunsIn('pod', 'east');
          return { uid: metadata.uid, spec };
        };
        expect(await applyAndRun()).to.deep.equal(await applyAndRun());
      },
    ]),
  );

  const tolerating = Object.entries({ 'no policy': undefined, Local: { podOffloadingStrategy: 'Local' } as const }).map(
    ([what, policy]) => [
      `a pod that tolerates every taint stays home under ${what}`,
      async () => {
        const tenant = await aTenant(lab, policy);
        await tenant.createPod('small', { ...TOLERANT, cpu: '500m' });
        await tenant.createPod('large', { ...TOLERANT, cpu: '3' });
        await tenant.expectRunsIn('small', 'home');
        await tenant.expectWaiting('large', /Insufficient cpu/);
      },
    ],
  );

  concurrently({
    ...Object.fromEntries([...reapplying, ...tolerating]),

    'a pod that has spilled loses the time limits of its eviction tolerations, also after a second apply': async () => {
      const tenant = await aTenant(lab, { spillAfter: '1s' });
      const manifest = { ...tenant.ref('pod'), cpu: '3', ...manifests['a selector and a toleration'] };
      for (const attempt of ['first', 'second']) {
        await succeeds(apply(manifest));
        await tenant.expectRunsIn('pod', 'east');
        await eventually(async () => {
          const limits = (await tenant.pod('pod')).spec.tolerations
            .filter(({ effect }) => effect === 'NoExecute')
            .map(({ tolerationSeconds }) => tolerationSeconds);
          expect(limits, `after the ${attempt} apply`).to.deep.equal([undefined, undefined]);
        });
      }
    },

    'a manifest that tolerates every taint and has node affinity can be applied again, with no policy': async () => {
      const tenant = await aTenant(lab, undefined);
      const nodeSelectorTerms = [{ matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'Exists' }] }];
      const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
      for (let time = 0; time < 2; time++) {
        await succeeds(apply({ ...tenant.ref('pod'), ...TOLERANT, affinity }));
        await tenant.expectRunsIn('pod', 'home');
      }
    },

    'a real change to a selector is still refused': async () => {
      const ref = (await aTenant(lab, REMOTE)).ref('pod');
      expect((await apply({ ...ref, nodeSelector: { disk: 'ssd' } })).code).to.equal(0);
      expect((await apply({ ...ref, nodeSelector: { disk: 'hdd' } })).stderr).to.include('pod updates may not change');
    },

    'a DaemonSet that tolerates every taint is never copied, and its pods are not replaced': async () => {
      const tenant = await aTenant(lab, REMOTE);
      await create(lab.home, aDaemonSet({ ...tenant.ref('agent'), ...TOLERANT }));
      const uids = await eventually(async () => {
        const pods = await tenant.pods();
        expect(
          pods.map(({ spec, status }) => `${spec.nodeName} ${status?.phase} ${status?.message ?? ''}`.trim()),
        ).to.have.members([
          'home-1 Running',
          // Where home's own scheduler calls the extender, that keeps such a pod off its virtual node.
          ...['east', 'west'].map((name) =>
            IS_ONE_SCHEDULER
              ? 'undefined Pending'
              : `spillway-${name} Pending ${name}: DaemonSet pods are never offloaded`,
          ),
        ]);
        return pods.map(({ metadata }) => metadata.uid);
      });
      const later = await tenant.createPod('later');
      await tenant.expectRunsIn('later', 'east', 'west');
      await consistently(async () => {
        expect((await tenant.pods()).map(({ metadata }) => metadata.uid)).to.have.members([
          ...uids,
          later.metadata.uid,
        ]);
        expect(await tenant.copies()).to.have.length(1);
      });
    },

    'a remote-only pod that names a physical node is refused, with what to do': async () => {
      const tenant = await aTenant(lab, REMOTE);
      expect(await tenant.createPod('pod', { nodeName: 'home-1' }).catch(String)).to.include('name a virtual node');
    },

    'a pod bound to a virtual node without a policy is not copied, says why, and can be deleted': async () => {
      const tenant = await aTenant(lab);
      await tenant.createPod('pod', { nodeName: 'spillway-east' });
      await eventually(async () =>
        expect((await tenant.pod('pod'))?.status?.message).to.include('has no NamespaceOffloading policy'),
      );
      await tenant.expectNoCopies();
      await lab.home.client.delete(Pods, tenant.ref('pod'));
      await tenant.expectGone('pod');
    },
  });
});
