import { expect } from 'chai';
import { whoMayGo } from '../../../src/placement/eligibility.ts';
import { beyondBaseline } from '../../../src/placement/pod-security.ts';
import { aCluster, aContainer, aPod, aPolicy, aSubject, aTerm, oneOf, ownedBy } from '../../support/objects.ts';

function places(subject, cluster = aCluster()) {
  const eligibility = whoMayGo(aSubject(subject));
  return [!eligibility.notHome && 'home', !eligibility.barredFrom(cluster) && 'remote'].filter(Boolean).join(' ');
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
    resourceClaims: { resourceClaims: [{ name: 'gpu' }] },
    hostPID: { hostPID: true },
  })) {
    it(`names ${field} as an obstacle`, () =>
      expect(whoMayGo(aSubject({ pod: aPod(spec) })).barredFrom(aCluster())).to.include(field));
  }
  it('lets a Privileged remote take more', () =>
    expect(places({ pod: aPod({ hostPID: true }) }, aCluster({ podSecurity: 'Privileged' }))).to.equal('home remote'));
});

describe('Baseline pod security', () => {
  const init = (securityContext) => ({ initContainers: [aContainer({}, { securityContext })] });
  for (const [field, spec] of Object.entries({
    hostNetwork: { hostNetwork: true },
    hostPath: { volumes: [{ name: 'v', hostPath: { path: '/' } }] },
    sysctls: { securityContext: { sysctls: [{ name: 'kernel.msgmax' }] } },
    seccompProfile: { securityContext: { seccompProfile: { type: 'Unconfined' } } },
    privileged: init({ privileged: true }),
    capabilities: init({ capabilities: { add: ['NET_ADMIN'] } }),
    seLinuxOptions: init({ seLinuxOptions: { type: 'spc_t' } }),
    hostPort: { containers: [aContainer({}, { ports: [{ hostPort: 80 }] })] },
  })) {
    it(`forbids ${field}`, () => expect(beyondBaseline(aPod(spec))).to.include(field));
  }
  it('allows root with default capabilities', () =>
    expect(beyondBaseline(aPod(init({ runAsUser: 0, capabilities: { add: ['CHOWN'] } })))).to.equal(undefined));
});
