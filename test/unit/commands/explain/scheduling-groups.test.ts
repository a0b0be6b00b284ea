import { expect } from 'chai';
import { asCreated } from '../../../../src/commands/explain/arrival.ts';
import { assumeContext } from '../../../../src/commands/explain/context.ts';
import { togetherAmong } from '../../../../src/commands/explain/judged-together.ts';
import { inputOf } from '../../../../src/commands/explain/subjects.ts';
import { parseManifests } from '../../../../src/commands/manifests.ts';
import { aJob } from '../../../support/builders.ts';
import { aScheduler } from '../../../support/clusters.ts';

const client = { list: async () => [], get: async () => undefined };
const aGroup = (schedulingPolicy, version = 'v1beta1') => ({
  apiVersion: `scheduling.k8s.io/${version}`,
  kind: 'PodGroup',
  metadata: { name: 'group' },
  spec: { schedulingPolicy },
});

/** How a Job of four pods that name a PodGroup is judged, beside these objects, on a home that serves v1beta1. */
async function judged(...objects) {
  const { home } = aScheduler({ east: [{}] });
  home.schedulingGroups.caches.find(({ kind }) => kind.apiVersion.endsWith('/v1beta1')).synced = true;
  const job = aJob({ namespace: 'team' });
  Object.assign(job.spec, { parallelism: 4, completions: 4 });
  Object.assign(job.spec.template.spec, { schedulingGroup: { podGroupName: 'group' } });
  const text = [job, ...objects].map((object) => JSON.stringify(object)).join('\n---\n');
  const { subjects, context } = inputOf(parseManifests(text, 'f'), 'f', { fallback: 'team' });
  assumeContext(home, context);
  const subject = { ...subjects[0], pod: await asCreated(client, home, subjects[0].pod, context) };
  const { gang, podSets } = togetherAmong(subject, [subject], []);
  return { refusal: home.eligibilityOf(subject.pod).remoteRefusal, gang, count: podSets[0].count };
}

describe('a PodGroup in a file to explain', () => {
  it('leaves its pods single under the basic policy', async () =>
    expect(await judged(aGroup({ basic: {} }))).to.deep.equal({ refusal: undefined, gang: undefined, count: 4 }));

  it('makes a gang of its minCount, in any version', async () => {
    for (const version of ['v1beta1', 'v1alpha2']) {
      const expected = { refusal: undefined, gang: 'podgroup/group', count: 3 };
      expect(await judged(aGroup({ gang: { minCount: 3 } }, version))).to.deep.equal(expected);
    }
  });

  it('is missed if neither the file nor home has it', async () =>
    expect((await judged()).refusal).to.equal('its PodGroup group does not exist: create it'));

  it('is refused if its minCount is no number', async () =>
    expect(await judged(aGroup({ gang: { minCount: 'three' } })).catch(String)).to.include('minCount'));
});
