import { expect } from 'chai';
import { resourcesOf } from '../../../src/matching/requests.ts';
import { hourlyPriceOf } from '../../../src/placement/prices.ts';
import { aScheduler } from '../../support/clusters.ts';

const GPU = 'example.com/gpu';

describe('prices', () => {
  it('are per core, GiB and device, and a resource without one is free', () => {
    const requests = resourcesOf({ cpu: '1500m', memory: '512Mi', [GPU]: '2', 'ephemeral-storage': '9Gi' });
    expect(hourlyPriceOf(requests, { cpu: '0.1', memory: '0.004', [GPU]: 2, 'example.com/other': 9 })).to.equal(4.152);
    expect(hourlyPriceOf(requests, undefined)).to.equal(0);
  });

  it('rank the remotes for each pod, right after cost', () => {
    const clusters = aScheduler({ east: [{ [GPU]: '4' }], west: [{ cpu: '64', [GPU]: '4' }] });
    clusters.setRemote('east', [], { prices: { cpu: '0.01', [GPU]: '3' } });
    clusters.setRemote('west', [], { prices: { cpu: '0.02', [GPU]: '2' } });
    const rankingOf = (name, requests) => {
      clusters.create(name, { container: { resources: { requests } } });
      return clusters.filter(name).ranked;
    };
    expect(rankingOf('plain', { cpu: '1' })).to.deep.equal(['east', 'west']);
    expect(rankingOf('device', { cpu: '1', [GPU]: '1' })).to.deep.equal(['west', 'east']);
    clusters.setRemote('east', [], { cost: 2 });
    expect(rankingOf('later', { cpu: '1' })).to.deep.equal(['west', 'east']);
  });
});
