import { expect } from 'chai';
import { KubeClient } from '../../../src/kube/client.ts';
import { Pods } from '../../../src/kube/kinds.ts';

/** The limit of each request of a list whose pages take these times. */
async function limitsAskedFor(timesMs, options) {
  const limits = [];
  let nowMs = 0;
  const client = new KubeClient({ cluster: { server: 'http://127.0.0.1:1' }, user: {} });
  client.call = async ({ query }) => {
    nowMs += timesMs[limits.push(query.limit) - 1];
    return { metadata: { continue: limits.length < timesMs.length ? 'more' : undefined } };
  };
  const pages = [];
  performance.now = () => nowMs;
  try {
    for await (const page of client.pages(Pods, {}, options)) pages.push(page);
  } finally {
    delete performance.now;
  }
  return limits;
}

describe('the pages of a list', () => {
  it('are short for a caller that prefers it, though one of them is slow', async () =>
    expect(await limitsAskedFor([5, 5, 150, 5], { prefersShort: true })).to.deep.equal([50, 50, 50, 50]));
  it('become long if the server is far away', async () =>
    expect(await limitsAskedFor([150, 150, 150], { prefersShort: true })).to.deep.equal([50, 250, 250]));
  it('are of full length otherwise', async () =>
    expect(await limitsAskedFor([5, 5, 5], {})).to.deep.equal([250, 250, 250]));
});
