import { expect } from 'chai';
import { systemClock } from '../../../src/kube/clock.ts';
import { ControllerRunner, watch } from '../../../src/kube/controller.ts';
import { ApiError } from '../../../src/kube/errors.ts';
import { faultReporter } from '../../../src/kube/faults.ts';
import { Pods } from '../../../src/kube/kinds.ts';
import { whenAborted } from '../../../src/kube/pause.ts';
import { Store } from '../../../src/kube/store.ts';
import { Metrics } from '../../../src/telemetry/metrics.ts';
import { Clusters, silent } from '../../support/clusters.ts';
import { aPod } from '../../support/objects.ts';
import { eventually } from '../../support/waiting.ts';

describe('the controller runner', () => {
  let life, metrics, shown, runner, source, reconciled;
  beforeEach(() => {
    [life, metrics, shown, source, reconciled] = [new AbortController(), new Metrics(), [], new Store(), []];
    const record = (_, { metadata }, { reason, message }) => shown.push(`${metadata.name} ${reason} ${message}`);
    runner = new ControllerRunner(systemClock, silent, metrics, faultReporter({ record }, metrics, silent));
  });
  afterEach(() => life.abort());

  const objectOf = (name) => ({ kind: Pods, object: aPod({ metadata: { name } }) });
  function start({ keysOf = (_, __, key) => key, reconcile = () => {} }) {
    const noting = (key) => {
      reconcile(key);
      reconciled.push(key);
    };
    void runner.run([{ name: 'test', watches: [watch(source, keysOf)], objectOf, reconcile: noting }], life.signal);
  }
  const failingOn =
    (bad, error = new TypeError('a fault')) =>
    (key) => {
      if (key === bad) throw error;
      return key;
    };

  it('reconciles what the source holds at the start, and what changes later', async () => {
    source.set('early', 1);
    start({});
    source.set('late', 1);
    await eventually(() => expect(reconciled).to.deep.equal(['early', 'late']));
  });

  for (const [where, controller] of Object.entries({
    'a reconciler': { reconcile: failingOn('bad') },
    'the mapping of an event': { keysOf: (_, __, key) => failingOn('bad')(key) },
  })) {
    it(`shows an error in ${where} on its object and in a metric, and goes on with the others`, async () => {
      start(controller);
      for (const key of ['bad', 'good']) source.set(key, 1);
      await eventually(() => expect(reconciled).to.deep.equal(['good']));
      expect(shown[0]).to.match(/^bad InternalError .*test controller.*a fault/);
      expect(await metrics.text()).to.match(/spillway_internal_errors_total{part="test controller",remote=""} [1-9]/);
    });
  }

  it("counts an API server's refusal as a retry, and not as an internal error", async () => {
    start({ reconcile: failingOn('refused', new ApiError(500, {})) });
    source.set('refused', 1);
    await eventually(async () => expect(await metrics.text()).to.match(/retries_total{queue="test",remote=""} [1-9]/));
    expect(shown).to.deep.equal([]);
  });

  it("starts a remote's task again after it dies, with all that it had started stopped", async () => {
    const signals = [];
    source.set('east', 'east');
    const task = async (_, signal) => {
      if (signals.push(signal) === 1) throw new Error('a fault');
      await whenAborted(signal);
    };
    void runner.runForEach(source, (name) => ({ part: 'task', about: objectOf(name) }), task, life.signal);
    await eventually(() => expect(signals.map(({ aborted }) => aborted)).to.deep.equal([true, false]));
    expect(shown).to.have.length(1);
    source.set('east', undefined);
    expect(signals[1].aborted).to.equal(true);
  });
});

describe("a listener's error about one pod", () => {
  it('is reported on that pod, and keeps neither other listeners nor other pods from being served', () => {
    const clusters = new Clusters();
    const heard = [];
    clusters.setPolicy();
    clusters.home.podsByUid.changes.on((_, __, uid) => uid === 'bad' && expect.fail('a fault'));
    clusters.home.podsByUid.changes.on((_, __, uid) => heard.push(uid));
    for (const name of ['bad', 'good']) clusters.create(name);
    expect(heard).to.deep.equal(['bad', 'good']);
    expect(clusters.faults.map(({ about }) => about.object.metadata.name)).to.deep.equal(['bad']);
  });
});
