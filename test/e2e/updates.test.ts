import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import { Events, Pods, Secrets } from '../../src/kube/kinds.ts';
import { concurrently } from '../support/concurrently.ts';
import { CAN_RESIZE } from '../support/lab-process.ts';
import { aTenant, labWith } from '../support/offloading.ts';
import { reportResources } from '../support/simulated-kubelet.ts';
import { consistently, eventually } from '../support/waiting.ts';

describe('a running pod', () => {
  let lab, team;
  before(async () => {
    lab = await labWith({ east: {} });
    team = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
  });

  async function running(name, options = {}) {
    await team.createPod(name, options);
    await team.expectRunsIn(name, 'east');
    return team.copy(name);
  }
  const change = (name, patch, subresource?) =>
    lab.home.client.patch(Pods, team.ref(name), patch, { type: 'strategic', subresource });
  const expectCopy = (name, fields) => eventually(async () => expect(await team.copy(name)).to.nested.include(fields));

  concurrently({
    "passes on labels and annotations, and leaves the remote's own alone": async () => {
      const copy = await running('tags', { labels: { old: 'a' }, annotations: { old: 'a' } });
      await lab.east.client.patch(Pods, copy.metadata, { metadata: { labels: { theirs: 'kept' } } });
      await change('tags', { metadata: { labels: { old: null, new: 'b' }, annotations: { old: null, new: 'c' } } });
      await expectCopy('tags', {
        'metadata.labels.new': 'b',
        'metadata.annotations.new': 'c',
        'metadata.labels.theirs': 'kept',
      });
      const { labels, annotations } = (await team.copy('tags')).metadata;
      expect({ ...labels, ...annotations }).not.to.have.property('old');
    },

    'passes on an image and a deadline': async () => {
      await running('spec');
      await change('spec', { spec: { activeDeadlineSeconds: 900, containers: [{ name: 'main', image: 'next' }] } });
      await expectCopy('spec', { 'spec.activeDeadlineSeconds': 900, 'spec.containers[0].image': 'next' });
    },

    ...(CAN_RESIZE && {
      'passes on a resize together with an image': async () => {
        await running('size', { cpu: '100m' });
        await reportResources(team, 'size', { requests: { cpu: '100m' } });
        await change('size', { spec: { containers: [{ name: 'main', image: 'next' }] } });
        const resources = { requests: { cpu: '200m' } };
        await change('size', { spec: { containers: [{ name: 'main', resources }] } }, 'resize');
        await expectCopy('size', {
          'spec.containers[0].image': 'next',
          'spec.containers[0].resources.requests.cpu': '200m',
        });
      },
    }),

    'passes on an ephemeral container, with its Secret': async () => {
      const { namespace } = (await running('debug')).metadata;
      await lab.home.client.create(Secrets, { metadata: team.ref('tools'), data: { key: 'b25l' } });
      const ephemeralContainers = [{ name: 'shell', image: 'tools', envFrom: [{ secretRef: { name: 'tools' } }] }];
      await change('debug', { spec: { ephemeralContainers } }, 'ephemeralcontainers');
      await expectCopy('debug', { 'spec.ephemeralContainers[0].name': 'shell' });
      expect((await lab.east.client.get(Secrets, { namespace, name: 'tools' })).data).to.deep.equal({ key: 'b25l' });
    },

    'is Ready only while its readiness gate at home is open': async () => {
      await running('gated', { readinessGates: [{ conditionType: 'lab.test/open' }] });
      const expectReady = (fields) =>
        eventually(async () => expect(conditionOf(await team.pod('gated'), 'Ready')).to.include(fields));
      await expectReady({ status: 'False', reason: 'ReadinessGatesNotReady' });
      await consistently(async () => expect(conditionOf(await team.pod('gated'), 'Ready')?.status).to.equal('False'));
      for (const status of ['True', 'False']) {
        await change('gated', { status: { conditions: [{ type: 'lab.test/open', status }] } }, 'status');
        await expectReady({ status });
      }
    },

    "shows its copy's repeated event once": async () => {
      const { namespace, name, uid } = (await running('noisy')).metadata;
      const involvedObject = { apiVersion: 'v1', kind: 'Pod', namespace, name, uid };
      for (const [index, reason] of ['Unhealthy', 'Unhealthy', 'Killing'].entries()) {
        const event = { involvedObject, reason, type: 'Warning', message: 'probe failed', count: 3 };
        await lab.east.client.create(Events, { metadata: { namespace, name: `noisy.${index}` }, ...event });
      }
      const expectEachOnce = async () => {
        const events = await lab.home.client.list(Events, { namespace: team.namespace });
        const shown = events.filter(({ message }) => message === 'east: probe failed');
        expect(shown.map((event) => `${event.involvedObject.name} ${event.reason} ${event.count}`)).to.have.members([
          'noisy Unhealthy 3',
          'noisy Killing 3',
        ]);
      };
      await eventually(expectEachOnce);
      await consistently(expectEachOnce);
    },
  });
});
