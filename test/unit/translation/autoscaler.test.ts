import { expect } from 'chai';
import { copyOf } from '../../../src/translation/copy.ts';
import { updatesFor } from '../../../src/translation/updates.ts';
import { aCluster, aPod, aPolicy, ownedBy } from '../../support/objects.ts';

const SAFE = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const DISPOSABLE = 'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes';
const destination = { homeId: 'home', cluster: aCluster(), namespace: 'far', policy: aPolicy().spec, forced: false };

const aWebPod = ({ kind = 'ReplicaSet', annotations, volumes } = {}) =>
  aPod({ metadata: { ...(kind && ownedBy(kind)), labels: { app: 'web' }, annotations }, volumes });
const aBudget = (disruptionsAllowed, selector = { matchLabels: { app: 'web' } }) => ({
  spec: { selector },
  status: { disruptionsAllowed },
});
const scratch = (name, emptyDir = {}) => ({ name, emptyDir });

describe("the mark that lets the remote's autoscaler evict a copy", () => {
  for (const [what, { budgets, ...options }, mark] of [
    ["is a ReplicaSet's", {}, 'true'],
    ["is a StatefulSet's", { kind: 'StatefulSet' }, undefined],
    ["is a Job's", { kind: 'Job' }, undefined],
    ['has a custom controller', { kind: 'Workflow' }, undefined],
    ['has no controller', { kind: null }, undefined],
    ['has an emptyDir', { volumes: [scratch('a')] }, undefined],
    ['has a hostPath', { volumes: [{ name: 'a', hostPath: { path: '/data' } }] }, undefined],
    ['has an emptyDir in memory', { volumes: [scratch('a', { medium: 'Memory' })] }, 'true'],
    [
      'can lose both emptyDirs',
      { volumes: [scratch('a'), scratch('b')], annotations: { [DISPOSABLE]: 'a,b' } },
      'true',
    ],
    ['can lose only one', { volumes: [scratch('a'), scratch('b')], annotations: { [DISPOSABLE]: 'a' } }, undefined],
    ['has a budget that allows no disruption', { budgets: [aBudget(0)] }, undefined],
    ['has a budget with no status yet', { budgets: [{ spec: { selector: {} } }] }, undefined],
    ['has a budget that allows one', { budgets: [aBudget(1)] }, 'true'],
    ["is beside another's budget", { budgets: [aBudget(0, { matchLabels: { app: 'db' } })] }, 'true'],
    ['is marked unsafe by its author', { annotations: { [SAFE]: 'false' } }, 'false'],
    ['is marked safe by its author', { annotations: { [SAFE]: 'true' }, volumes: [scratch('a')] }, 'true'],
  ] as const) {
    it(`is ${mark ?? 'absent'} if the pod ${what}`, () => {
      const pod = aWebPod(options);
      const copy = copyOf(pod, destination, budgets);
      expect(copy.metadata.annotations[SAFE]).to.equal(mark);
      expect(updatesFor(pod, copy, undefined, budgets)).to.deep.equal([]);
    });
  }

  it('comes off a running copy while its budget allows no disruption, and goes back on afterwards', () => {
    const pod = aWebPod();
    const patches = (before, now) =>
      updatesFor(pod, copyOf(pod, destination, [aBudget(before)]), undefined, [aBudget(now)]).map(
        ({ patch }) => patch.metadata.annotations[SAFE],
      );
    expect(patches(1, 0)).to.deep.equal([null]);
    expect(patches(0, 1)).to.deep.equal(['true']);
    expect(patches(2, 1)).to.deep.equal([]);
  });
});
