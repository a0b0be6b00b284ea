import { expect } from 'chai';
import { inputOf } from '../../../../src/commands/explain/subjects.ts';
import { parseManifests } from '../../../../src/commands/manifests.ts';
import { controllerOf } from '../../../../src/api/objects.ts';
import { aPod, aPolicy } from '../../../support/builders.ts';
import { aClaimTemplate } from '../../../support/resource-claims.ts';

function read(objects, given?) {
  const text = objects.map((object) => JSON.stringify(object)).join('\n---\n');
  return inputOf(parseManifests(text, 'f'), 'f', { given, fallback: 'context' });
}

describe('the subjects of a file', () => {
  const template = { spec: aPod().spec };
  const metadata = { name: 'w' };
  const kinds = [
    ['apps/v1', 'Deployment', 'ReplicaSet', { spec: { template } }],
    ['apps/v1', 'ReplicaSet', 'ReplicaSet', { spec: { template } }],
    ['apps/v1', 'StatefulSet', 'StatefulSet', { spec: { template } }],
    ['apps/v1', 'DaemonSet', 'DaemonSet', { spec: { template } }],
    ['batch/v1', 'Job', 'Job', { spec: { template } }],
    ['batch/v1', 'CronJob', 'Job', { spec: { jobTemplate: { spec: { template } } } }],
    ['v1', 'ReplicationController', 'ReplicationController', { spec: { template } }],
    ['v1', 'PodTemplate', undefined, { template }],
  ] as const;
  for (const [apiVersion, kind, owner, body] of kinds) {
    it(`gives a ${kind}'s pod its owner`, () => {
      const [{ pod }] = read([{ apiVersion, kind, metadata, ...body }]).subjects;
      expect([controllerOf(pod)?.kind, pod.metadata.namespace]).to.deep.equal([owner, 'context']);
      expect(pod.spec.containers).to.deep.equal(template.spec.containers);
    });
  }

  it("mounts a StatefulSet's claims", () => {
    const spec = { template, ordinals: { start: 3 }, volumeClaimTemplates: [{ metadata: { name: 'data' } }] };
    const [{ pod }] = read([{ apiVersion: 'apps/v1', kind: 'StatefulSet', metadata, spec }]).subjects;
    expect(pod.spec.volumes).to.deep.equal([{ name: 'data', persistentVolumeClaim: { claimName: 'data-w-3' } }]);
  });

  it("takes a policy, and skips a custom group's Job", () => {
    const custom = { apiVersion: 'batch.volcano.sh/v1alpha1', kind: 'Job', metadata };
    const { subjects, policies, notes } = read([aPod(), custom, aPolicy({ preference: 'RemoteFirst' })]);
    expect(subjects).to.have.length(1);
    expect(policies.get('default')?.spec.preference).to.equal('RemoteFirst');
    expect(notes[0]).to.equal('f:3: skipped Job w (batch.volcano.sh/v1alpha1)');
  });

  it('names a mistake in a claim template, and says why it skips one of another version', () => {
    const asking = (fields) =>
      aClaimTemplate({ name: 'gpu', requests: [{ name: 'gpu', exactly: { deviceClassName: 'gpu', ...fields } }] });
    expect(() => read([aPod(), asking({ cuont: 9 })])).to.throw('cuont');
    expect(() => read([aPod(), asking({ allocationMode: 'all' })])).to.throw('allocationMode');
    const { notes } = read([aPod(), { ...asking({}), apiVersion: 'resource.k8s.io/v1beta1' }]);
    expect(notes[0]).to.include('Spillway reads it only as resource.k8s.io/v1');
  });

  it('refuses a namespace that contradicts the flag', () => {
    expect(() => read([aPod({ namespace: 'a' })], 'b')).to.throw('the namespace is a, but --namespace says b');
  });
});
