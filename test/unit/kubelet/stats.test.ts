import { expect } from 'chai';
import { readSummary } from '../../../src/kubelet/stats.ts';
import { aPod } from '../../support/objects.ts';

describe('the usage of two virtual nodes that share a real one', () => {
  const bytes = { east: 1, west: 20, stranger: 300 };
  const pods = Object.entries(bytes).map(([name, workingSetBytes]) => ({
    podRef: { name, namespace: 'far', uid: `copy-${name}` },
    containers: [{ name: 'main', memory: { workingSetBytes } }],
  }));
  const garbled = { podRef: pods[0].podRef, containers: [{ name: 'main', cpu: { usageCoreNanoSeconds: 'x' } }] };
  pods.push({}, garbled);
  const names = ['east', 'west'];
  const home = {
    nodes: new Map(),
    podsByUid: new Map(names.map((name) => [name, aPod({ metadata: { name, uid: name } })])),
  };

  for (const name of names) {
    it(`counts only ${name}'s pods on ${name}`, async () => {
      const copy = { homeUid: name, pod: aPod({ metadata: { uid: `copy-${name}` }, nodeName: 'real' }) };
      const remote = {
        name,
        cache: { copies: { all: () => [copy] } },
        connection: { client: { call: () => Promise.resolve({ pods }) } },
      };
      const summary = await readSummary(home, remote, undefined, true);
      expect(summary.pods.map(({ podRef }) => podRef)).to.deep.equal([{ name, namespace: 'team', uid: name }]);
      expect(summary.node.memory.workingSetBytes).to.equal(bytes[name]);
    });
  }
});

describe("a virtual node's CPU counter", () => {
  it('keeps the time of pods that have ended, and of containers that have been restarted', async () => {
    let used;
    const copyOf = (uid) => ({ homeUid: uid, pod: aPod({ metadata: { uid }, nodeName: 'real' }) });
    const statsOf = ([uid, [startTime, usageCoreNanoSeconds]]) => ({
      podRef: { uid },
      containers: [{ name: 'main', startTime, cpu: { usageCoreNanoSeconds } }],
    });
    const remote = {
      name: 'east',
      cache: { copies: { all: () => Object.keys(used).map(copyOf) } },
      connection: { client: { call: () => Promise.resolve({ pods: Object.entries(used).map(statsOf) }) } },
    };
    const home = { nodes: new Map(), podsByUid: new Map(['a', 'b'].map((uid) => [uid, aPod({ metadata: { uid } })])) };
    const counts = [];
    for (used of [{ a: ['t0', 100], b: ['t0', 10] }, { b: ['t0', 15] }, { b: ['t1', 2] }])
      counts.push((await readSummary(home, remote, undefined, true)).node.cpu.usageCoreNanoSeconds);
    expect(counts).to.deep.equal([110, 115, 117]);
  });
});
