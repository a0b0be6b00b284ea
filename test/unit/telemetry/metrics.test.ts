import { expect } from 'chai';
import { Metrics } from '../../../src/telemetry/metrics.ts';

describe('Metrics', () => {
  it("drops a removed remote's series, even those counted after it went, and keeps home's", async () => {
    const metrics = new Metrics();
    const remotes = new Set(['east', 'west']);
    metrics.keepRemotes((name) => remotes.has(name));
    for (const remote of remotes) metrics.observe('pod_start_duration_seconds', { remote }, 1);
    metrics.count('queue_retries_total', { queue: 'gates', remote: '' });
    expect(await metrics.text()).to.include('remote="west"');

    remotes.delete('west');
    metrics.count('queue_retries_total', { queue: 'pods', remote: 'west' });
    expect(await metrics.text())
      .to.include('spillway_pod_start_duration_seconds_count{remote="east"} 1')
      .and.include('spillway_queue_retries_total{queue="gates",remote=""} 1')
      .and.not.include('west');
  });

  it('reads a gauge at each scrape, until its signal aborts', async () => {
    const metrics = new Metrics();
    const life = new AbortController();
    let holds = 0;
    metrics.gauge('holds', () => [[{ remote: 'east' }, ++holds]], life.signal);
    expect(await metrics.text()).to.include('spillway_holds{remote="east"} 1');
    expect(await metrics.text()).to.include('spillway_holds{remote="east"} 2');
    life.abort();
    expect(await metrics.text()).not.to.include('east');
  });
});
