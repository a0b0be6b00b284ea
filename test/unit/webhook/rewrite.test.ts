import { expect } from 'chai';
import fc from 'fast-check';
import { requiredTermsOf } from '../../../src/matching/node-affinity.ts';
import { admitPod } from '../../../src/webhook/pods.ts';
import { reapplied } from '../../../src/webhook/reapply.ts';
import { eligibilityFor } from '../../../src/placement/eligibility.ts';
import { podInfoOf } from '../../../src/placement/inventory/pod-info.ts';
import { checkNodeAffinity } from '../../../src/placement/filters/node-affinity.ts';
import { identityOf } from '../../../src/translation/cluster-labels.ts';
import { originalsOf, restore } from '../../../src/translation/originals.ts';
import {
  aCluster,
  aPod,
  aPolicy,
  aSubject,
  aTerm,
  oneOf,
  ownedBy,
  requiring,
  SEEDED,
  stored,
} from '../../support/objects.ts';

const hasExtender = ({ spec }) => spec.schedulerName === 'second';

function review(pod, podOffloadingStrategy = 'LocalAndRemote') {
  const eligibility = eligibilityFor(aSubject({ pod: restore(pod), policy: aPolicy({ podOffloadingStrategy }) }));
  return stored(
    admitPod(pod, eligibility, { schedulerName: 'second', hasExtender, earlier: originalsOf(pod), nowMs: 1 }),
  );
}
const admit = (pod, strategy) => review(pod, strategy).pod;
const allows = (pod, node) => !checkNodeAffinity(podInfoOf(pod), node);
const virtualNode = identityOf(aCluster());

const UNREACHABLE = { key: 'node.kubernetes.io/unreachable', operator: 'Exists', effect: 'NoExecute' };

const key = fc.constantFrom('a', 'b');
const value = fc.constantFrom('1', '2');
const requirement = fc.record({ key, operator: fc.constantFrom('In', 'NotIn'), values: fc.tuple(value) });
const terms = fc.array(fc.record({ matchExpressions: fc.array(requirement, { maxLength: 2 }) }), {
  minLength: 1,
  maxLength: 3,
});
const constraints = {
  nodeSelector: fc.dictionary(key, value, { minKeys: 1 }),
  affinity: terms.map((each) => requiring(...each)),
};
const pods = fc
  .record({ ...constraints, tolerations: fc.constant([{ operator: 'Exists' }]) }, { requiredKeys: [] })
  .map((spec) => stored(aPod(spec)));
const nodes = fc.record({ name: fc.constant('real'), labels: fc.dictionary(key, value) });
const strategies = fc.constantFrom('LocalAndRemote', 'Remote');
const always = (name, ...property) => it(name, () => fc.assert(fc.property(...property), SEEDED));

describe('the pod webhook', () => {
  always('is idempotent', pods, strategies, (pod, strategy) => {
    expect(admit(admit(pod, strategy), strategy)).to.deep.equal(admit(pod, strategy));
  });
  always('keeps the originals recoverable', pods, strategies, (pod, strategy) => {
    const constraintsOf = ({ spec }) => [
      spec.nodeSelector,
      requiredTermsOf(spec.affinity)?.map((term) => term.matchExpressions ?? []),
    ];
    expect(constraintsOf(stored(restore(admit(pod, strategy))))).to.deep.equal(constraintsOf(pod));
  });
  always('allows a pod that may run at home the same physical nodes', pods, nodes, (pod, node) => {
    expect(allows(admit(pod), node)).to.equal(allows(pod, node));
  });
  always('leaves a pod that may run at home as it is, unless it tolerates the virtual nodes', pods, (pod) => {
    if (pod.spec.tolerations) expect(allows(admit(pod), virtualNode)).to.equal(false);
    else expect(admit(pod)).to.deep.equal(pod);
  });
  always('takes no requirement out of any pod', pods, strategies, (pod, strategy) => {
    const { nodeSelector, affinity } = admit(pod, strategy).spec;
    expect(nodeSelector).to.deep.equal(pod.spec.nodeSelector);
    for (const [index, { matchExpressions }] of requiredTermsOf(pod.spec.affinity)?.entries() ?? [])
      expect(requiredTermsOf(affinity)[index].matchExpressions).to.include.deep.members(matchExpressions);
  });
  always('allows a remote-only pod no physical node', pods, nodes, (pod, node) => !allows(admit(pod, 'Remote'), node));
  always('takes the same manifest again', pods, strategies, (pod, strategy) => {
    const admitted = admit(pod, strategy);
    expect(stored(reapplied({ ...admitted, spec: { ...admitted.spec, ...pod.spec } }, admitted))).to.deep.equal(
      admitted,
    );
  });

  it('keeps what a later webhook requires, even if one term already had it', () => {
    const [ssd, gpu] = [oneOf('ssd', 'yes'), oneOf('gpu', 'yes')];
    const pod = admit(aPod({ affinity: requiring(aTerm(ssd), aTerm(gpu)) }), 'Remote');
    for (const term of requiredTermsOf(pod.spec.affinity)) term.matchExpressions.push(ssd);
    const allowed = [{ ssd: 'yes' }, { gpu: 'yes' }].map((labels) =>
      allows(restore(admit(pod, 'Remote')), { name: 'real', labels }),
    );
    expect(allowed).to.deep.equal([true, false]);
  });
  it('leaves a real change for the API server to refuse', () => {
    const pod = admit(aPod({ nodeSelector: { a: '1' } }), 'Remote');
    expect(reapplied({ ...pod, spec: { ...pod.spec, nodeSelector: { a: '2' } } }, pod).spec.nodeSelector).to.deep.equal(
      { a: '2' },
    );
  });
  it('moves remote-only pods from the default scheduler only', () => {
    const after = ['default-scheduler', 'own'].map(
      (schedulerName) => admit(aPod({ schedulerName }), 'Remote').spec.schedulerName,
    );
    expect(after).to.deep.equal(['second', 'own']);
  });
  for (const schedulerName of ['spillway-scheduler', 'spillway-scheduler-remote']) {
    it(`gives home's scheduler a pod that names ${schedulerName} and may run at home, also when applied again`, () => {
      const admitted = admit(aPod({ schedulerName }));
      expect(admitted.spec.schedulerName).to.equal('default-scheduler');
      expect(stored(reapplied({ ...admitted, spec: { ...admitted.spec, schedulerName } }, admitted))).to.deep.equal(
        admitted,
      );
    });
  }
  it("leaves a pod's own requirement for a physical node in force", () => {
    const affinity = requiring(aTerm({ key: 'spillway.dev/virtual-node', operator: 'DoesNotExist' }));
    const admitted = admit(aPod({ affinity, tolerations: [{ operator: 'Exists' }] }));
    expect(restore(admitted).spec.affinity).to.deep.equal(affinity);
  });
  describe('spares a remote-only pod later work', () => {
    const limited = (tolerationSeconds) => ({ ...UNREACHABLE, tolerationSeconds });
    const managedFields = [{ manager: 'kube-controller-manager', operation: 'Update' }];
    const aPodOf = (kind, metadata = {}, tolerations = [limited(20)]) =>
      aPod({ metadata: { ...(kind && ownedBy(kind)), managedFields, ...metadata }, tolerations });
    const ownTolerations = ({ spec }) => spec.tolerations.filter(({ key }) => key !== 'spillway.dev/virtual-node');

    it('takes the limits off its eviction tolerations, and gives them back for the copy', () => {
      const tolerations = [UNREACHABLE, limited(20), limited(0), { ...limited(5), key: 'spot' }];
      const admitted = admit(aPodOf('Job', {}, tolerations), 'Remote');
      expect(ownTolerations(admitted)).to.deep.equal([UNREACHABLE, UNREACHABLE, UNREACHABLE, tolerations[3]]);
      for (const pod of [admitted, admit(admitted, 'Remote')])
        expect(stored(ownTolerations(restore(pod)))).to.have.deep.members(tolerations);
    });
    it('takes the limits off a ReplicaSet pod too, and leaves them on a pod that may run at home', () => {
      expect(ownTolerations(admit(aPodOf('ReplicaSet'), 'Remote'))).to.deep.equal([UNREACHABLE]);
      expect(ownTolerations(admit(aPodOf('Job')))).to.deep.equal([limited(20)]);
    });
    it('gives the limits back to an exported pod that now stays home', () =>
      expect(ownTolerations(admit(admit(aPodOf('Job'), 'Remote'), 'Local'))).to.deep.equal([limited(20)]));
    it("drops the managed fields of a controller's pod", () =>
      expect(admit(aPodOf('Job'), 'Remote').metadata).to.not.have.property('managedFields'));
    it('keeps those of a bare pod, an applied pod, and a pod that may run at home', () => {
      const applied = aPodOf('Job', { managedFields: [{ manager: 'operator', operation: 'Apply' }] });
      for (const pod of [admit(aPodOf(undefined), 'Remote'), admit(applied, 'Remote'), admit(aPodOf('Job'))])
        expect(pod.metadata.managedFields).to.have.length(1);
    });
  });
  it('keeps home a pod that tolerates everything', () =>
    expect(allows(admit(aPod({ tolerations: [{ operator: 'Exists' }] }), 'Local'), virtualNode)).to.equal(false));
  it('refuses a remote-only pod that names a physical node', () =>
    expect(review(aPod({ nodeName: 'real' }), 'Remote').denial).to.include('physical node real'));
  it('warns of a pod that can run nowhere', () =>
    expect(
      review(aPod({ volumes: [{ name: 'v', projected: { sources: [{ podCertificate: {} }] } }] }), 'Remote').warning,
    ).to.include('will stay Pending'));
  it('warns of a topology on a pod that is in no gang', () =>
    expect(
      review(aPod({ metadata: { annotations: { 'spillway.dev/required-topology': 'rack' } } }), 'Remote').warning,
    ).to.include('in no gang'));
  it('names a damaged annotation', () =>
    expect(() => admit(aPod({ metadata: { annotations: { 'spillway.dev/original-scheduling': '{' } } }))).to.throw(
      'is damaged',
    ));
});
