import { expect } from 'chai';
import { copyOf } from '../../../src/translation/copy.ts';
import { aCluster, aContainer, aPod, aPolicy, ownedBy, stored } from '../../support/objects.ts';

describe('the copy', () => {
  const destination = { homeId: 'id', cluster: aCluster(), namespace: 'far', policy: aPolicy().spec };
  const copy = (spec, forced = false) => stored(copyOf(aPod(spec), { ...destination, forced }));

  for (const field of [
    'nodeName',
    'schedulerName',
    'serviceAccountName',
    'priority',
    'priorityClassName',
    'overhead',
  ] as const) {
    it(`drops ${field}`, () => expect(copy({ [field]: 'x' }).spec).not.to.have.property(field));
  }
  it("loses the IDs of home's OpenShift project only if the remote fills in its own", () => {
    const project = (range) => ({ metadata: { annotations: { 'openshift.io/sa.scc.uid-range': range } } });
    const containers = [1000, 7].map((runAsUser) => aContainer({}, { securityContext: { runAsUser } }));
    const pod = aPod({ securityContext: { fsGroup: 1000 }, containers });
    const idsOn = (owner) => {
      const { spec } = copyOf(pod, { ...destination, homeNamespace: project('1000/100'), owner });
      return [spec.securityContext.fsGroup, ...spec.containers.map(({ securityContext }) => securityContext.runAsUser)];
    };
    expect(idsOn(project('5000/100'))).to.deep.equal([undefined, undefined, 7]);
    expect(idsOn({ metadata: {} })).to.deep.equal([1000, 1000, 7]);
  });
  it('leaves out recent fields whose values change nothing', () => {
    const { spec } = copy({ resources: {}, securityContext: { supplementalGroupsPolicy: 'Merge', fsGroup: 1 } });
    expect([spec.resources, spec.securityContext]).to.deep.equal([undefined, { fsGroup: 1 }]);
  });
  it("keeps the name of Kueue's group, which selectors may use, but not that of its queue", () => {
    const labels = { 'kueue.x-k8s.io/pod-group-name': 'g', 'kueue.x-k8s.io/queue-name': 'q' };
    const keys = Object.keys(copy({ metadata: { labels } }).metadata.labels);
    expect(keys.filter((key) => key in labels)).to.deep.equal(['kueue.x-k8s.io/pod-group-name']);
  });
  it('keeps an unknown field', () => expect(copy({ novelty: 1 }).spec.novelty).to.equal(1));
  it('keeps a RuntimeClass unless it forces', () => {
    expect([false, true].map((forced) => copy({ runtimeClassName: 'x' }, forced).spec.runtimeClassName)).to.deep.equal([
      'x',
      undefined,
    ]);
  });
  it("is gated unless it is a ReplicaSet's", () => {
    expect(copy({ metadata: ownedBy('Job') }).spec.schedulingGates).to.deep.equal([{ name: 'spillway.dev/recorded' }]);
    expect(copy({ metadata: ownedBy('ReplicaSet') }).spec).not.to.have.property('schedulingGates');
  });
  it("drops home's API token with its mounts", () => {
    const name = 'kube-api-access-abc';
    const { spec } = copy({
      volumes: [{ name, projected: {} }],
      containers: [aContainer({}, { volumeMounts: [{ name }] })],
    });
    expect([spec.volumes, spec.containers[0].volumeMounts, spec.automountServiceAccountToken]).to.deep.equal([
      [],
      [],
      false,
    ]);
  });
  it("takes no owner, and none of Spillway's marks, from the pod", () => {
    const marks = { labels: { 'spillway.dev/home': 'x' }, annotations: { 'spillway.dev/home-uid': 'x' } };
    const { metadata } = copy({ metadata: { ...ownedBy('Job'), ...marks } });
    expect(metadata).not.to.have.property('ownerReferences');
    expect(metadata.labels['spillway.dev/home']).to.equal('id');
    expect(metadata.annotations['spillway.dev/home-uid']).to.equal('home-uid');
  });
});
