import { expect } from 'chai';
import { ORIGINALS_ANNOTATION, VIRTUAL_NODE } from '../../../src/api/names.ts';
import { POD_LIMITS, whyOversized } from '../../../src/api/pod-limits.ts';
import { podSchema, problemWith } from '../../../src/api/pod-schema.ts';
import { readableInfoOf } from '../../../src/cache/records.ts';
import { alsoRequiring, NODE_KINDS, requiredTermsOf, termForNode } from '../../../src/matching/node-affinity.ts';
import { fitAtHome } from '../../../src/placement/home-fit.ts';
import { unlimitedTolerations } from '../../../src/translation/eviction-tolerations.ts';
import { gangOf } from '../../../src/translation/gang.ts';
import { restore } from '../../../src/translation/originals.ts';
import { aScheduler } from '../../support/clusters.ts';
import { memberOf } from '../../support/gangs.ts';
import {
  aTeamPod,
  exists,
  keysByTerms,
  many,
  nodeTerms,
  onNodes,
  patched,
  required,
  reviewerOf,
  savedKeysByTerms,
  saving,
  WITH_MANY,
} from '../../support/hostile-pods.ts';

const under = (podOffloadingStrategy) => aScheduler({ east: [{ cpu: '8' }] }, { podOffloadingStrategy });
const TOLERANT = { tolerations: [{ operator: 'Exists' }] };
const GUARD = NODE_KINDS.Physical.matchExpressions[0];

describe('the limits on a pod', () => {
  for (const [what, limit] of Object.entries(POD_LIMITS)) {
    it(`allow ${limit} ${what}, with all that Spillway adds, and no more`, async () => {
      const review = reviewerOf(under('Remote'));
      const pod = aTeamPod(WITH_MANY[what](limit));
      const answer = await review(pod);
      expect(answer.allowed).to.equal(true);
      const { spec } = patched(pod, answer);
      const affinity = alsoRequiring(spec.affinity, termForNode('spillway-east'));
      const tolerations = unlimitedTolerations({ spec }) ?? spec.tolerations;
      expect(whyOversized({ spec: { ...spec, affinity, tolerations } })).to.equal(undefined);

      const { status } = await review(aTeamPod(WITH_MANY[what](limit + 1)));
      expect(status.message).to.equal(
        `the pod must run on a remote, because the policy's podOffloadingStrategy is Remote, but the pod has ${limit + 1} ${what}, and Spillway's limit is ${limit}: reduce them to offload it`,
      );
    });
  }

  it('do not count twice the matchLabelKeys that the API server has merged into a selector', () => {
    const matchLabelKeys = many(256, (key) => key);
    const matchExpressions = many(256, (key) => ({ key, operator: 'In', values: ['v'] }));
    const affinity = { podAffinity: required([{ matchLabelKeys, labelSelector: { matchExpressions } }]) };
    expect(whyOversized({ spec: { affinity } })).to.equal(undefined);
  });

  it("count what only looks like Spillway's own", () => {
    const own = many(600, () => exists(VIRTUAL_NODE));
    expect(whyOversized({ spec: { tolerations: own } })).to.contain('tolerations');
    expect(whyOversized({ spec: onNodes([{ matchExpressions: own }]) })).to.contain('requirements');
  });

  it('accept any JSON', () => {
    for (const junk of [null, 7, 'text', [null, 7], { length: 1e9 }]) {
      const spec = { containers: junk, tolerations: junk, volumes: junk, nodeSelector: junk, ...onNodes(junk) };
      expect([whyOversized(junk), whyOversized({ spec })]).to.deep.equal([undefined, undefined]);
    }
  });
});

describe('a pod past a limit', () => {
  it('is denied at once with 1,500 nodeSelector keys and 1,500 terms, if it must leave', async () => {
    for (const options of [keysByTerms(1500), savedKeysByTerms(1500)]) {
      const { status } = await reviewerOf(under('Remote'))(aTeamPod(options));
      expect(status.message).to.contain("1500 nodeSelector keys, and Spillway's limit is 64");
    }
  });

  it('is admitted, guarded and kept at home without a look at any node, if it may run there', async () => {
    const clusters = under('LocalAndRemote');
    clusters.addNode('home', 'home-0');
    Object.defineProperty(clusters.home.inventory.nodes.get('home-0'), 'labels', { get: () => expect.fail('read') });
    const pod = aTeamPod({ ...keysByTerms(1500), ...TOLERANT });
    const answer = await reviewerOf(clusters)(pod);
    expect(answer.warnings[0]).to.match(/^the pod stays at home, because the pod has 1500 nodeSelector keys/);
    const admitted = clusters.store(patched(pod, answer));
    expect(admitted.spec.schedulingGates).to.equal(undefined);
    expect(requiredTermsOf(admitted.spec.affinity).at(-1).matchExpressions).to.deep.equal([exists('k1499'), GUARD]);
    const eligibility = clusters.home.eligibilityOf(admitted);
    expect(eligibility.remoteRefusal).to.contain('1500 nodeSelector keys');
    expect(fitAtHome(eligibility, clusters.home.inventory).message).to.contain('1500 nodeSelector keys');
    expect(readableInfoOf(admitted)).to.equal(undefined);
  });

  it('joins no gang', async () => {
    const pod = aTeamPod(memberOf('gang', 2, keysByTerms(65)));
    const answer = await reviewerOf(under('LocalAndRemote'))(pod);
    expect(answer.warnings[0]).to.contain('joins no gang');
    expect(gangOf(patched(pod, answer))).to.equal(undefined);
  });

  it('loses the constraints that it claims to have saved, in a namespace with no policy', async () => {
    const pod = aTeamPod({ ...savedKeysByTerms(1500), namespace: 'other' });
    const answer = await reviewerOf(under('Remote'))(pod);
    expect(answer.warnings).to.equal(undefined);
    expect(patched(pod, answer).metadata.annotations).to.equal(undefined);
  });

  it('is no larger for having its saved terms restored', () => {
    const written = { matchFields: [exists('w')] };
    const current = [{ ...written, matchExpressions: many(600, exists) }];
    const pod = aTeamPod({ ...onNodes(current), ...saving({ wrote: [written], nodeSelectorTerms: nodeTerms(600) }) });
    expect(JSON.stringify(restore(pod)).length).to.be.below(JSON.stringify(pod).length);
  });

  it('can be applied again if an earlier release offloaded it', async () => {
    const authored = { ...keysByTerms(200), tolerations: many(200, exists) };
    const wrote = [NODE_KINDS.Virtual];
    const old = aTeamPod({
      ...onNodes(wrote),
      ...saving({ wrote, nodeSelector: authored.nodeSelector, nodeSelectorTerms: nodeTerms(200) }),
      nodeName: 'spillway-east',
      tolerations: [...authored.tolerations, exists(VIRTUAL_NODE)],
    });
    const again = aTeamPod(authored);
    expect(patched(again, await reviewerOf(under('Remote'))(again, old)).spec).to.deep.equal(old.spec);
  });

  it('is denied unread if its saved originals are longer than Kubernetes allows', async () => {
    const pod = aTeamPod({ annotations: { [ORIGINALS_ANNOTATION]: '['.repeat(300_000) } });
    expect((await reviewerOf(under('Remote'))(pod)).status.message).to.contain('longer than 256 KiB');
  });
});

describe('a pod that the webhook cannot read', () => {
  for (const options of [{ cpu: 'lots' }, { cpu: '-1' }, { containers: null }]) {
    it(`stays at home behind the guard, or is denied if it must leave: ${JSON.stringify(options)}`, async () => {
      const pod = aTeamPod({ ...options, ...TOLERANT });
      const answer = await reviewerOf(under('LocalAndRemote'))(pod);
      expect(answer.warnings[0]).to.contain('Spillway cannot read the pod (spec.containers');
      expect(requiredTermsOf(patched(pod, answer).spec.affinity)).to.deep.equal([NODE_KINDS.Physical]);
      expect((await reviewerOf(under('Remote'))(pod)).status.message).to.contain('Spillway cannot read the pod');
      expect((await reviewerOf(under('Remote'))(pod, pod)).allowed).to.equal(true);
    });
  }

  it('is not one whose status alone is at fault', async () => {
    const status = { containerStatuses: [{ name: 'main', resources: { requests: { cpu: 'lots' } } }] };
    const pod = { ...aTeamPod({}), status };
    const answer = await reviewerOf(under('Remote'))(pod);
    expect([answer.allowed, answer.warnings]).to.deep.equal([true, undefined]);
    expect(patched(pod, answer).status).to.deep.equal(status);
  });

  it('is read no further than its first fault', () => {
    const unread = Object.defineProperty({}, 'maxSkew', { get: () => expect.fail('read') });
    const pod = { metadata: {}, spec: { containers: [], topologySpreadConstraints: [{}, unread] } };
    expect(problemWith(podSchema, pod)).to.contain('topologySpreadConstraints[0]');
  });
});
