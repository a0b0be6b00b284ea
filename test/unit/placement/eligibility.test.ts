import { expect } from 'chai';
import { requesterOf } from '../../../src/webhook/requester.ts';
import { eligibilityFor } from '../../../src/placement/eligibility.ts';
import { aCluster, aPod, aPolicy, aSubject, aTerm, oneOf, ownedBy } from '../../support/objects.ts';

function places(subject, cluster = aCluster()) {
  const eligibility = eligibilityFor(aSubject(subject));
  return [!eligibility.homeRefusal && 'home', !eligibility.refusalFor(cluster) && 'remote'].filter(Boolean).join(' ');
}

describe('who may go where', () => {
  const clusterSelector = { nodeSelectorTerms: [aTerm(oneOf('region', 'us'))] };
  for (const [strategy, forced, allowed] of [
    [undefined, false, 'home'],
    [undefined, true, ''],
    ['Local', false, 'home'],
    ['Local', true, 'remote'],
    ['LocalAndRemote', false, 'home remote'],
    ['LocalAndRemote', true, 'remote'],
    ['Remote', false, 'remote'],
    ['Remote', true, 'remote'],
  ] as const) {
    const subject = (spec = {}) => ({
      forced,
      policy: strategy && aPolicy({ podOffloadingStrategy: strategy, ...spec }),
    });
    const homeAtMost = allowed.includes('home') ? 'home' : '';
    describe(`${strategy ?? 'no policy'}, ${forced ? 'forced' : 'ordinary'}`, () => {
      it(`allows ${allowed || 'nowhere'}`, () => expect(places(subject())).to.equal(allowed));
      it('obeys clusterSelector', () => expect(places(subject({ clusterSelector }))).to.equal(homeAtMost));
      it('obeys namespaceSelector', () =>
        expect(places(subject(), aCluster({ namespaceSelector: { matchLabels: { tier: 'web' } } }))).to.equal(
          homeAtMost,
        ));
      it('keeps DaemonSets home', () =>
        expect(places({ ...subject(), pod: aPod({ metadata: ownedBy('DaemonSet') }) })).to.equal('home'));
    });
  }

  for (const [field, spec] of Object.entries({
    persistentVolumeClaim: { volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'data' } }] },
    ephemeral: { volumes: [{ name: 'v', ephemeral: {} }] },
    serviceAccountToken: { volumes: [{ name: 'v', projected: { sources: [{ serviceAccountToken: {} }] } }] },
    hostPID: { hostPID: true },
  })) {
    it(`names ${field} as an obstacle`, () =>
      expect(eligibilityFor(aSubject({ pod: aPod(spec) })).refusalFor(aCluster())).to.include(field));
  }
  it('lets a Privileged remote take more', () =>
    expect(places({ pod: aPod({ hostPID: true }) }, aCluster({ podSecurity: 'Privileged' }))).to.equal('home remote'));
});

describe('a claim to be exempt from a Remote policy', () => {
  const policy = aPolicy({ podOffloadingStrategy: 'Remote' });
  const daemon = aPod({ metadata: ownedBy('DaemonSet') });
  const mirror = aPod({ metadata: { annotations: { 'kubernetes.io/config.mirror': 'hash' } } });
  const kubelet = { username: 'system:node:a', groups: ['system:nodes'] };
  for (const [name, pod, user, allowed] of [
    ['holds for the DaemonSet controller', daemon, { username: 'system:kube-controller-manager' }, 'home'],
    ['holds for a controller that the admin named', daemon, { username: 'kruise' }, 'home'],
    ['holds for the mirror pod of a kubelet', mirror, kubelet, 'home'],
    ['fails for a tenant who cites a DaemonSet', daemon, { username: 'tenant' }, 'remote'],
    ['fails for a kubelet that cites a DaemonSet', daemon, kubelet, 'remote'],
    ['fails for a user who is only named like a node', mirror, { username: 'system:node:a' }, 'remote'],
    ['fails for an unknown user', mirror, {}, 'remote'],
  ] as const) {
    it(name, () => expect(places({ pod, policy, requester: requesterOf(user, ['kruise']) })).to.equal(allowed));
  }
  it('fails when it is made after the webhook has rewritten the pod', () => {
    const namespace = { metadata: { name: 'team', annotations: { 'workload.openshift.io/allowed': 'management' } } };
    const management = aPod({ metadata: { annotations: { 'target.workload.openshift.io/management': '{}' } } });
    for (const pod of [daemon, mirror, management])
      expect(places({ pod, namespace, policy, wasRewritten: true })).to.equal('remote');
  });
});
