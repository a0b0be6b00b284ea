import { expect } from 'chai';
import { parseDurationMs } from '../../src/api/duration.ts';
import { timestamp } from '../../src/api/objects.ts';
import { MAX_UNITS } from '../../src/api/quantity.ts';
import { eventsByPod } from '../../src/commands/reasons.ts';
import { refusalOf } from '../../src/kube/client.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { bytesOf, whyUnprovisionable } from '../../src/translation/volumes.ts';
import { aScheduler } from '../support/clusters.ts';
import { aPod } from '../support/objects.ts';

describe('a value that cannot be read', () => {
  for (const storage of ['lots', '-5Gi']) {
    it(`counts as more than any budget if it is the size ${storage}, and no claim is provisioned with it`, () => {
      expect(bytesOf(storage)).to.equal(MAX_UNITS);
      const storageClass = { metadata: { name: 'disk' }, volumeBindingMode: 'WaitForFirstConsumer' };
      expect(whyUnprovisionable({ spec: { resources: { requests: { storage } } } }, storageClass)).to.match(
        /size cannot be read/,
      );
    });
  }

  it("leaves a copy charged to its budget at its home pod's size", () => {
    const clusters = aScheduler({ east: [{ cpu: '8' }] });
    clusters.run('pod', { cpu: '2' });
    const { pod } = clusters.copyOf('pod');
    const containers = [{ ...pod.spec.containers[0], resources: { requests: { cpu: '-100' } } }];
    clusters.put(clusters.cache('east').pods, { ...pod, spec: { ...pod.spec, containers } });
    clusters.elect();
    expect(clusters.scheduler.reservations.usedBy('team').get('cpu')).to.equal(2000n);
    expect(clusters.faults).to.deep.equal([]);
  });

  it('costs a scrape only the series that depend on it', async () => {
    const metrics = new Metrics();
    metrics.gauge('queued_pods', () => {
      throw new RangeError('it is not a quantity');
    });
    metrics.gauge('leader', () => [[{}, 1]]);
    expect(await metrics.text()).to.match(/^spillway_leader 1$/m);
    expect(await metrics.text()).to.match(/^spillway_internal_errors_total\{part="metrics",remote=""\} [12]$/m);
  });

  for (const [retryAfter, retryAfterMs] of [
    ['2', 2000],
    ['99999999', 60_000],
    ['-1', undefined],
    ['soon', undefined],
  ]) {
    it(`keeps the code of an error whose body is broken, and reads Retry-After: ${retryAfter} as ${retryAfterMs}`, async () => {
      const headers = { 'content-type': 'application/json', 'retry-after': retryAfter };
      expect(await refusalOf({ code: 410, headers, text: async () => '{"kind' })).to.include({
        code: 410,
        retryAfterMs,
      });
    });
  }

  it('gives a time that can be written if it is an enormous duration', () => {
    expect(timestamp(parseDurationMs('9999999999h'))).to.match(/^2262-/);
  });
});

describe("an event that names another namespace's pod", () => {
  it("is not shown as that pod's reason", () => {
    const pod = aPod({ metadata: { uid: 'victim' } });
    const [forged, real] = ['elsewhere', pod.metadata.namespace].map((namespace) => ({
      metadata: { namespace },
      involvedObject: { uid: 'victim' },
    }));
    expect(eventsByPod([forged, real])(pod)).to.deep.equal([real]);
  });
});
