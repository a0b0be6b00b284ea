import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { GroupPlaces } from '../../../src/cache/group-places.ts';
import { GROUP_LABELS } from '../../../src/translation/groups.ts';
import { aPod, ownedBy } from '../../support/objects.ts';

const ofJob = { metadata: ownedBy('Job'), subdomain: 'mpi' };
const labelled = (labels) => ({ metadata: { labels } });

/** Where a pod finds its peers, once another is bound to east. */
function placesFor(placed, asking, more = {}) {
  const places = new GroupPlaces();
  places.add(aPod({ ...placed, metadata: { ...placed.metadata, uid: 'a', ...more }, nodeName: 'spillway-east' }));
  return places.peersOf(aPod({ ...asking, metadata: { uid: 'b', ...asking.metadata } })).places;
}

describe("where a group's other pods are", () => {
  for (const [what, pod] of [
    ...Object.keys(GROUP_LABELS).map((key) => [`the label ${key}`, labelled({ [key]: 'demo' })] as const),
    ['a Job with a subdomain', ofJob],
    ['an owner that is a pod', { metadata: ownedBy('Pod') }],
  ] as const)
    it(`is found by ${what}`, () => expect(placesFor(pod, pod)).to.deep.equal(['east']));

  const optedOut = { ...ofJob, metadata: { ...ofJob.metadata, labels: { 'spillway.dev/group': '' } } };
  for (const [what, placed, asking = placed, more] of [
    ['the pod itself', ofJob, ofJob, { uid: 'b' }],
    ["a pod of another namespace that cites the Job's UID", ofJob, ofJob, { namespace: 'other' }],
    ['a pod of another group', labelled({ 'ray.io/cluster': 'one' }), labelled({ 'ray.io/cluster': 'two' })],
    ['a Job without a subdomain', { ...ofJob, subdomain: '' }],
    ['a StatefulSet', { ...ofJob, metadata: ownedBy('StatefulSet') }],
    ['a pod that has finished', { ...ofJob, status: { phase: 'Succeeded' } }, ofJob],
    ['a pod with an empty group label', optedOut],
  ] as const)
    it(`does not count ${what}`, () => expect(placesFor(placed, asking, more)).to.deep.equal([]));

  it("is known to the chart's webhooks by every label", () => {
    const conditions = readFileSync(
      new URL('../../../manifests/chart/templates/_admission.tpl', import.meta.url),
      'utf8',
    );
    for (const key of Object.keys(GROUP_LABELS)) expect(conditions).to.include(`'${key}'`);
  });
});
