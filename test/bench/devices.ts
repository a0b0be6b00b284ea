// What devices and topology add to a decision. The caches are fed by hand, so these are the leader's own computing.
import { REQUIRED_TOPOLOGY_ANNOTATION } from '../../src/api/names.ts';
import { equip, generateClaims, using } from '../support/device-fleet.ts';
import { aFleet, GPU, gpus, memberOf } from '../support/gangs.ts';
import { aClaimTemplate, withMemoryOf } from '../support/resource-claims.ts';
import { interleave, median, reportRatio, round } from './figures.ts';

const NODES = 1000;
const DEVICES = 8;
const PODS = 2000;
const RACK = 'example.com/rack';
const RACKS = 64;
const GANG = 512;

const cpuMs = () => Object.values(process.cpuUsage()).reduce((total, each) => total + each) / 1000;

/** Every node has its GPUs both as an extended resource and as devices. A third of them have 24Gi, and the rest 80Gi. */
function aGpuFleet(count, labelsOf = (_index) => ({})) {
  const nodes = Array.from({ length: count }, (_, index) => ({
    cpu: '64',
    [GPU]: `${DEVICES}`,
    labels: labelsOf(index),
  }));
  const slices = nodes.map((_, index) => ({ count: DEVICES, memory: index % 3 === 2 ? '24Gi' : '80Gi' }));
  return equip(aFleet({ east: nodes }), 'east', slices);
}

const withSelector = (fleet, memory = '40Gi') =>
  using(fleet, aClaimTemplate({ name: `gpu-${memory.toLowerCase()}`, selectors: [withMemoryOf(memory)] }));

/** Times the extender's decision, which reserves the room, for each of many pods in turn. */
function decisionsMs(optionsOf, pods = PODS) {
  const fleet = aGpuFleet(NODES);
  const times = Array.from({ length: pods }, (_, index) => {
    const pod = fleet.create(`pod-${index}`, { cpu: '1', ...optionsOf(fleet, index) });
    fleet.clock.advance();
    const startMs = performance.now();
    const { ranked } = fleet.scheduler.filter({ pod, remotes: ['east'], hasRoomAtHome: false });
    if (ranked.length === 0) throw new Error('a pod has found no room');
    return performance.now() - startMs;
  });
  fleet.resign();
  return times;
}

const meanUs = (times) => (1000 * times.reduce((total, each) => total + each)) / times.length;

export async function benchDevices(rounds: number): Promise<void> {
  const once = (make) => {
    let options;
    return (fleet) => (options ??= make(fleet));
  };
  const results = await interleave(rounds, {
    extended: async () => meanUs(decisionsMs(() => gpus(1))),
    selector: async () => meanUs(decisionsMs(once(withSelector))),
    unseen: async () => 1000 * median(decisionsMs((fleet, index) => withSelector(fleet, `${30_000 + index}Mi`), 50)),
  });
  reportRatio(
    `Deciding a pod with a selector among ${NODES} nodes of ${DEVICES} devices, against ${GPU}`,
    'µs',
    'at most 3',
    results.map(({ selector, extended }) => [selector, extended]),
  );
  console.log(`The first pod with a new selector: ${round(median(results.map(({ unseen }) => unseen)) / 1000)} ms`);
}

/** The CPU time from the last member's arrival until every member has its room. Each rack could hold it. */
function gangCpuMs(optionsOf) {
  const nodesInRack = (2 * GANG) / DEVICES;
  const fleet = aGpuFleet(RACKS * nodesInRack, (index) => ({ [RACK]: `rack-${Math.floor(index / nodesInRack)}` }));
  const annotations = { [REQUIRED_TOPOLOGY_ANNOTATION]: RACK };
  const member = memberOf('train', GANG, { ...optionsOf(fleet), annotations });
  fleet.isQuotaSpent = true;
  const pods = Array.from({ length: GANG }, (_, index) => fleet.create(`train-${index}`, member));
  const startMs = cpuMs();
  generateClaims(fleet, pods);
  fleet.clock.advance();
  const spentMs = cpuMs() - startMs;
  const { nodes } = fleet.cache('east').inventory;
  const racks = pods.map(
    ({ metadata }) => nodes.get(fleet.scheduler.reservations.get(metadata.uid).occupant.nodeName).labels[RACK],
  );
  if (new Set(racks).size !== 1) throw new Error('the gang spans several racks');
  fleet.resign();
  return spentMs;
}

export async function benchTopology(rounds: number): Promise<void> {
  const results = await interleave(rounds, {
    extended: async () => gangCpuMs(() => gpus(1)),
    claims: async () => gangCpuMs(withSelector),
  });
  for (const [arm, what] of [
    ['extended', GPU],
    ['claims', 'a claim with a selector'],
  ]) {
    const times = results.map((each) => each[arm]);
    console.log(
      `A gang of ${GANG} over ${RACKS} racks, each member with ${what}: ${round(median(times))} ms of CPU (at most ${round(Math.max(...times))}; target: under 1000)`,
    );
  }
}
