import { expect } from 'chai';
import { GANG_GATE, GANG_LABEL, GANG_SIZE_ANNOTATION, ORIGINALS_ANNOTATION } from '../../../src/api/names.ts';
import { systemClock } from '../../../src/kube/clock.ts';
import { gangKeyOf, gangOf } from '../../../src/translation/gang.ts';
import { jobReader } from '../../../src/webhook/jobs.ts';
import { admitNewPod } from '../../../src/webhook/pods.ts';
import { reapplied } from '../../../src/webhook/reapply.ts';
import { aPod } from '../../support/builders.ts';
import { aScheduler, hasExtender, silent } from '../../support/clusters.ts';
import { memberOf } from '../../support/gangs.ts';
import { ownedBy } from '../../support/objects.ts';

const { home } = aScheduler({ east: [{}] }, { podOffloadingStrategy: 'LocalAndRemote' });
const admit = (options, job?) =>
  admitNewPod(
    aPod({ namespace: 'team', ...options }),
    home,
    {},
    { schedulerName: 'spillway-scheduler', nowMs: 0, hasExtender, job },
  );
const sized = (size) => ({ annotations: { [GANG_SIZE_ANNOTATION]: size } });

describe("the admission of a gang's member", () => {
  for (const size of ['0', '-1', '2.5', '1e3', '0x10', 'eight', '', '5001', '9'.repeat(400)]) {
    it(`refuses the size "${size.slice(0, 8)}"`, () => {
      expect(admit(memberOf('g', size)).denial)
        .to.match(/gang-size must be a whole number from 1 to 5000/)
        .and.have.length.below(200);
    });
  }

  it('gates a pod that may run at home, and keeps the gate when the manifest is applied again', () => {
    const { pod } = admit(memberOf('g', 5000));
    expect([gangOf(pod).size, pod.spec.schedulingGates]).to.deep.equal([5000, [{ name: GANG_GATE }]]);
    const again = reapplied({ ...pod, spec: { ...pod.spec, schedulingGates: undefined } }, pod);
    expect(again.spec.schedulingGates).to.deep.equal([{ name: GANG_GATE }]);
  });

  it("names the gang by its own label, then by Kueue's or LeaderWorkerSet's, and then by the controller", () => {
    const labels = [
      [GANG_LABEL, 'own'],
      ['kueue.x-k8s.io/pod-group-name', 'kueue'],
      ['leaderworkerset.sigs.k8s.io/group-key', 'lws'],
    ];
    const nameWith = (from) =>
      gangOf(admit({ ...sized('2'), labels: Object.fromEntries(labels.slice(from)), metadata: ownedBy('Job') }).pod)
        .name;
    expect([0, 1, 2, 3].map(nameWith)).to.deep.equal(['own', 'kueue', 'lws', 'job/owner']);
  });

  it('forms no gang from a label alone, or from made-up saved originals', () => {
    const annotations = { [ORIGINALS_ANNOTATION]: JSON.stringify({ gang: { name: 'g', size: 2 } }) };
    const { pod } = admit({ labels: { [GANG_LABEL]: 'g' }, annotations });
    expect([gangOf(pod), pod.spec.schedulingGates]).to.deep.equal([undefined, undefined]);
  });

  it('refuses a bare pod whose gang has no name, and one that names a physical node', () => {
    expect(admit(sized('2')).denial).to.include(`the same label ${GANG_LABEL}`);
    expect(admit(memberOf('g', 2, { nodeName: 'home-1' })).denial).to.include('cannot wait for its gang');
  });

  it('warns that a pod which stays with another scheduler forms no gang', () => {
    expect(admit(memberOf('g', 2, { schedulerName: 'volcano' })).warning).to.include('forms no gang');
  });

  it('puts each run of a CronJob in a gang of its own, and reads each Job once', async () => {
    const reads = [];
    const get = async (_kind, { name }) => {
      reads.push(name);
      return { metadata: { name, uid: name, ...ownedBy('CronJob') }, spec: { parallelism: 4, completions: 2 } };
    };
    const jobOf = jobReader({ clock: systemClock, get }, silent);
    const admitted = await Promise.all(
      ['monday', 'monday', 'tuesday'].map(async (name) => {
        const metadata = { ownerReferences: [{ kind: 'Job', name, uid: name, controller: true }] };
        const options = memberOf('nightly', 2, { metadata });
        return admit(options, await jobOf(aPod(options))).pod;
      }),
    );
    const [first, second, third] = admitted.map(gangKeyOf);
    expect([first === second, first === third, reads]).to.deep.equal([true, false, ['monday', 'tuesday']]);
  });
});
