import { expect } from 'chai';
import { objectionTo } from '../../../src/commands/volume-adopt.ts';
import { ownerLabels } from '../../../src/translation/remote-namespace.ts';
import { volumeFor } from '../../../src/translation/volumes.ts';
import { aRemoteCluster } from '../../support/builders.ts';
import { aHomeClass, claimSpec } from '../../support/volumes.ts';

const claim = { metadata: { namespace: 'shop', name: 'data', uid: 'new' }, spec: claimSpec() };
const theirs = ownerLabels('other', 'shop');

function objection({ labels, spec, owner = ownerLabels('home', 'shop'), place = 'shop', scope, heldBy }) {
  const there = {
    metadata: { namespace: 'shop', name: 'data-0123456789', uid: 'there', labels },
    spec: claimSpec(spec),
  };
  const holder = { ...claim, metadata: { ...claim.metadata, uid: heldBy } };
  const volumes = heldBy ? [volumeFor(holder, aHomeClass('disk'), there, { remote: 'east', clusterId: 'east' })] : [];
  const namespace = scope ? undefined : { metadata: { name: 'shop', labels: owner } };
  return objectionTo(
    { cluster: aRemoteCluster({ namespace: scope }), there, namespace, place },
    { claim },
    'home',
    volumes,
  );
}

describe('volume adopt', () => {
  for (const [what, given] of Object.entries({
    'a restored claim with no labels': {},
    "a claim with an earlier home's labels, in this home's namespace": { labels: theirs },
    'a restored claim in the one namespace that the credential covers': { scope: 'shop' },
  }))
    it(`accepts ${what}`, () => expect(objection(given)).to.equal(undefined));

  for (const [what, [given, words]] of Object.entries({
    "a claim in another home's namespace": [{ owner: theirs }, '--take-over other'],
    "another home's claim in a namespace that both use": [{ labels: theirs, scope: 'shop' }, '--take-over other'],
    "a claim in a stranger's namespace, whatever its labels": [
      { labels: ownerLabels('home', 'shop'), owner: {} },
      'does not belong to shop',
    ],
    "a claim in another team's namespace": [{ owner: ownerLabels('home', 'bank') }, 'does not belong to shop'],
    'a claim that its pods could not mount': [{ place: 'elsewhere' }, 'a claim cannot move'],
    'a claim that another volume stands for': [{ heldBy: 'earlier' }, 'pvc-earlier stands for it'],
    'a block device for a file system': [{ spec: { volumeMode: 'Block' } }, 'its volumeMode is Block'],
    'a claim without the access mode': [{ spec: { accessModes: ['ReadOnlyMany'] } }, 'access mode ReadWriteOnce'],
  }))
    it(`refuses ${what}`, () => expect(objection(given)).to.include(words));
});
