import { expect } from 'chai';
import { ApiError, UnreachableError } from '../../../src/kube/errors.ts';
import { containerMetrics } from '../../../src/kubelet/scrapes.ts';
import { aPod } from '../../support/objects.ts';

const log = { debug() {} };

/** A remote with one pod on each of its nodes, and a function that scrapes it. */
function scraping(connection, nodes = 1, image = 'work') {
  const uids = Array.from({ length: nodes }, (_, index) => `pod-${index}`);
  const podOf = (uid) => aPod({ metadata: { name: uid, uid }, nodeName: uid, containers: [{ name: 'main', image }] });
  const home = { nodes: new Map(), podsByUid: new Map(uids.map((uid) => [uid, podOf(uid)])) };
  const cache = { copies: { all: () => uids.map((uid) => ({ homeUid: uid, pod: podOf(uid) })) } };
  const remote = { name: 'east', cache, connection };
  return () => containerMetrics(home, [remote], log);
}

const reporting = (...containers) => ({
  client: { call: async () => ({ pods: [{ podRef: { uid: 'pod-0' }, containers }] }) },
});
const samplesIn = (text) => text.split('\n').filter((line) => line.startsWith('container_memory'));

describe("a virtual node's /metrics/cadvisor", () => {
  it('answers while its remote is down', async () => {
    const connection = {
      unavailable: 'it does not answer',
      get client() {
        throw new UnreachableError('east: it does not answer');
      },
    };
    expect(await scraping(connection)()).to.include('container_scrape_error{node="spillway-east"} 1\n');
  });

  it('gives all the nodes together less time than Prometheus waits, and reads past one that hangs', async () => {
    const timeouts = [];
    let giveUp;
    const call = ({ timeoutMs }) => {
      timeouts.push(timeoutMs);
      if (timeouts.length === 1) return new Promise((_, reject) => (giveUp = reject));
      if (timeouts.length === 100) giveUp(new UnreachableError('timed out'));
      return Promise.resolve({});
    };
    await scraping({ client: { call } }, 100)();
    expect(timeouts).to.have.length(100);
    expect(Math.max(...timeouts)).to.be.below(10_000);
  });

  it('makes one request for each scrape once the remote has refused', async () => {
    let requests = 0;
    const call = async () => {
      requests++;
      throw new ApiError(403, { message: 'forbidden' });
    };
    const scrape = scraping({ client: { call } }, 20);
    await scrape();
    requests = 0;
    expect(await scrape()).to.include('container_scrape_error{node="spillway-east"} 1\n');
    expect(requests).to.equal(1);
  });

  it("has one sample of each of the home pod's containers, whatever the remote reports", async () => {
    const using = (name, workingSetBytes) => ({ name, memory: { workingSetBytes, rssBytes: '1\nforged 1' } });
    const text = await scraping(reporting(using('main', 1), using('main', 2), using('sidecar', 3)))();
    expect(samplesIn(text)).to.have.length(1);
    expect(samplesIn(text)[0]).to.match(/^container_memory_working_set_bytes\{container="main",.*\} 1$/);
  });

  it("keeps a tenant's image name inside its label", async () => {
    const text = await scraping(reporting({ name: 'main', memory: { rssBytes: 1 } }), 1, 'a"} 1\nb\\')();
    expect(text).to.include(String.raw`image="a\"} 1\nb\\"`);
  });
});
