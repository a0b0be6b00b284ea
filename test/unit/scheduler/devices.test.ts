import { expect } from 'chai';
import { deviceResourceOf } from '../../../src/api/devices.ts';
import { devicesByClass } from '../../../src/placement/devices/free-devices.ts';
import { gangRecordOf } from '../../../src/translation/gang.ts';
import { remoteDevicesOf, withRemoteDevices } from '../../../src/translation/remote-node.ts';
import { allocatedOn, equip, generateClaims, using } from '../../support/device-fleet.ts';
import { aFleet, memberOf } from '../../support/gangs.ts';
import { aClaimTemplate, aResourceClaim, aResourceSlice, GPU, withMemoryOf } from '../../support/resource-claims.ts';
import { stopVictims } from './fleet-steps.ts';

const DEVICES = deviceResourceOf(GPU);

/** A remote `east` with one node for each slice. */
const withGpus = (slices, spec = {}, policy = {}) =>
  equip(aFleet({ east: { nodes: slices.map(() => ({ cpu: '8' })), ...spec } }, policy), 'east', slices);

const asking = (fleet, options = {}, name = 'gpu') => using(fleet, aClaimTemplate({ name, ...options }));
const exactly = (fields) => ({ requests: [{ name: 'gpu', exactly: { deviceClassName: GPU, ...fields } }] });

/** The extender's answer: the remote, or why there is none. */
function answerTo(fleet, name, options) {
  fleet.createUngated(name, options);
  const { ranked, refusals } = fleet.filter(name);
  return ranked[0] ?? refusals[0][1];
}

const freeOn = (fleet) => devicesByClass(fleet.cache('east').inventory, fleet.remotes.get('east').cluster)[0].free;

/** Stores the claim that Spillway makes for the pod on the remote, with that status. */
function putClaim(fleet, pod, status, spec = aResourceClaim({ name: '' }).spec) {
  const [namespace] = fleet.cache('east').namespaces.values();
  const metadata = { name: `gpu-${pod}`, namespace: namespace.metadata.name, labels: namespace.metadata.labels };
  return fleet.put(fleet.cache('east').devices.claims, { metadata, spec, status });
}

describe('the reason of a pod that waits for devices', () => {
  const twoOfTwo = [
    { count: 2, memory: '24Gi' },
    { count: 2, memory: '24Gi' },
  ];
  for (const [options, slices, text] of [
    [
      { selectors: [withMemoryOf('40Gi')] },
      twoOfTwo.slice(1),
      `it has 2 free devices of the class ${GPU}, and neither has 40Gi of memory`,
    ],
    [
      { selectors: ['device.driver.size() == 1'] },
      twoOfTwo,
      '4 free devices of the class gpu.nvidia.com, and none matches the selector device.driver.size() == 1',
    ],
    [{ count: 3 }, twoOfTwo, 'but at most 2 on one node, and the request gpu needs 3'],
    [{}, [{ driver: 'other.example.com' }], `it has no devices of the class ${GPU}`],
    [
      { count: 2, constraints: [{ matchAttribute: `${GPU}/index` }] },
      twoOfTwo,
      `no node with enough that agree on ${GPU}/index`,
    ],
    [{ className: 'tpu' }, twoOfTwo, 'it has no DeviceClass tpu'],
    [{ selectors: ['device.driver =='] }, twoOfTwo, 'a selector of the request gpu cannot be used'],
    [{ selectors: ["url('a').getHost() == ''"] }, twoOfTwo, 'does not support the function getHost()'],
    [{ selectors: [`device.attributes['${GPU}'].colour == 'red'`] }, twoOfTwo, 'a selector of the request gpu fails'],
    [exactly({ adminAccess: true }), twoOfTwo, 'asks for adminAccess, which never travels'],
    [exactly({ tolerations: [{ operator: 'Exists' }] }), twoOfTwo, 'uses tolerations, which Spillway does not support'],
    [{ constraints: [{ distinctAttribute: `${GPU}/index` }] }, twoOfTwo, 'uses distinctAttribute'],
  ] as const) {
    it(`says "${text}", and holds up no other pod`, () => {
      const fleet = withGpus(slices);
      expect(answerTo(fleet, 'pod', asking(fleet, options))).to.include(text);
      expect(answerTo(fleet, 'plain', {})).to.equal('east');
    });
  }

  it('counts all devices, and does not advise waiting, if no node could ever serve the pod', () => {
    const fleet = withGpus([{ count: 2 }]);
    fleet.run('other', asking(fleet));
    const reason = answerTo(fleet, 'pod', asking(fleet, { count: 3 }, 'three'));
    expect(reason).to.match(/it has 2 devices of .* needs 3\. Ask for other devices/);
  });

  it('blames the driver, and not the claim, for a pool that is being updated', () => {
    const fleet = withGpus([{}]);
    const slice = aResourceSlice({ node: 'east-0' });
    slice.spec.pool.resourceSliceCount = 2;
    fleet.put(fleet.cache('east').devices.slices, slice);
    const reason = answerTo(fleet, 'pod', asking(fleet, exactly({ allocationMode: 'All' })));
    expect(reason).to.include('is being updated. It starts when the driver has published');
  });

  it('gives up on claims whose combinations would take long to try on every node', () => {
    const fleet = withGpus(Array(8).fill({ count: 8 }));
    const requests = [1, 2, 3, 4, 5].map((at) => ({ name: `r${at}`, exactly: { deviceClassName: GPU } }));
    const constraints = [{ requests: ['r4', 'r5'], matchAttribute: `${GPU}/index` }];
    expect(answerTo(fleet, 'pod', asking(fleet, { requests, constraints }))).to.include('too many combinations');
  });

  it("counts a shared claim once against the remote's quota", () => {
    const fleet = withGpus([{ count: 4 }]);
    const [namespace] = fleet.cache('east').namespaces.keys();
    fleet.put(fleet.cache('east').quotas, {
      metadata: { name: 'gpus', namespace },
      spec: { hard: { [DEVICES]: '3' } },
    });
    const [first, second] = ['first', 'second'].map((name) => using(fleet, aResourceClaim({ name, count: 2 })));
    expect(['a', 'b'].map((name) => answerTo(fleet, name, first))).to.deep.equal(['east', 'east']);
    expect(answerTo(fleet, 'c', second)).to.include(`has 1 of 3 ${DEVICES} left`);
  });

  it('names the field of the devices that Spillway cannot judge', () => {
    const fleet = withGpus([{}]);
    const slice = aResourceSlice({ node: 'east-0' });
    slice.spec.devices[0].consumesCounters = [{ counterSet: 'gpu-0' }];
    fleet.put(fleet.cache('east').devices.slices, slice);
    expect(answerTo(fleet, 'pod', asking(fleet))).to.include('use consumesCounters, which Spillway does not support');
  });
});

describe('the devices of a reservation', () => {
  it('are not taken by a pod whose claim home has not made', () => {
    const fleet = withGpus([{ count: 1 }]);
    fleet.isQuotaSpent = true;
    expect(answerTo(fleet, 'pod', asking(fleet))).to.include("the namespace's ResourceQuotas");
    expect(freeOn(fleet)).to.equal(1);
    generateClaims(fleet);
    expect(fleet.reservedOn('pod')).to.equal('east');
  });

  it('are given to one pod, and to the next once that has gone', () => {
    const fleet = withGpus([{ count: 1 }]);
    const claim = asking(fleet);
    expect(answerTo(fleet, 'first', claim)).to.equal('east');
    expect(answerTo(fleet, 'second', claim)).to.include(`it has no free device of the class ${GPU}`);
    fleet.delete('first');
    expect(fleet.reservedOn('second')).to.equal('east');
  });

  it("stay taken between the copy's binding and the news of its allocation, and until that has been undone", () => {
    const fleet = withGpus([{ count: 1 }]);
    fleet.run('pod', asking(fleet));
    expect(freeOn(fleet)).to.equal(0);
    putClaim(fleet, 'pod', allocatedOn('east-0', ['gpu-0']));
    fleet.delete('pod');
    expect(freeOn(fleet)).to.equal(0);
    putClaim(fleet, 'pod', {});
    expect(freeOn(fleet)).to.equal(1);
  });

  it("give way when the remote's scheduler hands them to another claim", () => {
    const fleet = withGpus([{ count: 2 }]);
    const claim = asking(fleet);
    for (const name of ['first', 'second']) answerTo(fleet, name, claim);
    putClaim(fleet, 'second', allocatedOn('east-0', ['gpu-0']));
    expect(answerTo(fleet, 'third', claim)).to.include('no free device');
  });

  it('of a shared claim that is being deallocated are kept beside the old ones, until its new pod is bound', () => {
    const fleet = withGpus([{ count: 2 }]);
    const [namespace] = fleet.cache('east').namespaces.values();
    const metadata = {
      name: 'shared-shared-uid',
      namespace: namespace.metadata.name,
      labels: namespace.metadata.labels,
    };
    const reservedFor = (uid) => ({ ...allocatedOn('east-0', ['gpu-0']), reservedFor: [{ uid }] });
    fleet.put(fleet.cache('east').devices.claims, { metadata, spec: {}, status: reservedFor('gone') });
    answerTo(fleet, 'pod', using(fleet, aResourceClaim({ name: 'shared' })));
    expect(freeOn(fleet)).to.equal(0);
    fleet.put(fleet.cache('east').devices.claims, { metadata, spec: {}, status: reservedFor('pod-copy') });
    fleet.elect();
    fleet.bind('pod', 'east');
    expect(fleet.send('pod')).to.equal(true);
    expect(freeOn(fleet)).to.equal(1);
  });

  it('may be those of a node that an autoscaler can add, and move to the real node once its slice is there', () => {
    const devices = [{ driver: GPU, count: 2, capacity: { memory: { value: '80Gi' } } }];
    const nodeTemplates = [{ labels: { pool: 'gpu' }, allocatable: { cpu: '8' }, devices, maxNodes: 1 }];
    const fleet = withGpus([], { nodeTemplates });
    const claim = asking(fleet, { selectors: [withMemoryOf('40Gi')] });
    expect(['a', 'b'].map((name) => answerTo(fleet, name, claim))).to.deep.equal(['east', 'east']);
    expect(answerTo(fleet, 'c', claim)).to.include('maxNodes');
    fleet.addNode('east', 'east-0', { cpu: '8', labels: { pool: 'gpu' } });
    fleet.clock.advance();
    equip(fleet, 'east', [{ count: 2 }]);
    expect(fleet.reservedOn('c')).to.equal(undefined);
    expect(['a', 'b'].map((name) => fleet.scheduler.reservations.get(name).occupant.nodeName)).to.deep.equal([
      'east-0',
      'east-0',
    ]);
  });
});

describe('a budget of devices', () => {
  const usedOn = (fleet) => fleet.scheduler.reservations.usedOn('east').get(DEVICES);

  it('counts the largest alternative until the remote has chosen one', () => {
    const fleet = withGpus([{ count: 4 }]);
    const alternative = (name, count) => ({ name, deviceClassName: GPU, count });
    const requests = [{ name: 'gpu', firstAvailable: [alternative('one', 1), alternative('three', 3)] }];
    fleet.run('pod', asking(fleet, { requests }));
    expect(usedOn(fleet)).to.equal(3n);
    const status = { ...allocatedOn('east-0', ['gpu-0'], 'gpu/one'), reservedFor: [{ name: 'pod', uid: 'pod-copy' }] };
    putClaim(fleet, 'pod', status, { devices: { requests } });
    expect(usedOn(fleet)).to.equal(1n);
    const annotated = withRemoteDevices(
      fleet.pod('pod'),
      fleet.cache('east').devices.allocatedTo(fleet.copyOf('pod').pod),
    );
    expect([...remoteDevicesOf(annotated)]).to.deep.equal([[DEVICES, 1n]]);
  });

  it('counts the claims of a pod whose remote a new leader cannot reach', () => {
    const fleet = withGpus([{ count: 2 }]);
    fleet.run('pod', asking(fleet, { count: 2 }));
    fleet.remotes.get('east').connection.setHealth({ unavailable: 'it does not answer' });
    fleet.elect();
    expect(usedOn(fleet)).to.equal(2n);
  });

  it("counts a request for all devices as the fullest node's", () => {
    const fleet = withGpus([{ count: 2 }, { count: 4 }], { budget: { [DEVICES]: '3' } });
    expect(answerTo(fleet, 'pod', asking(fleet, exactly({ allocationMode: 'All' })))).to.include(
      `it needs 4 ${DEVICES}`,
    );
  });

  it('counts what a shared claim has been allocated, and no longer its largest alternative', async () => {
    const fleet = withGpus([{ count: 4 }]);
    const requests = [
      { name: 'gpu', firstAvailable: [1, 3].map((count) => ({ name: `n${count}`, deviceClassName: GPU, count })) },
    ];
    const claim = using(fleet, aResourceClaim({ name: 'gpu', requests }));
    for (const name of ['a', 'b']) fleet.create(name, claim);
    await fleet.settle();
    const reservedFor = ['a', 'b'].map((name) => ({ name, uid: `${name}-copy` }));
    putClaim(
      fleet,
      'gpu-uid',
      { ...allocatedOn('east-0', ['gpu-0'], 'gpu/n1'), reservedFor },
      { devices: { requests } },
    );
    expect(usedOn(fleet)).to.equal(1n);
    for (const name of ['a', 'b']) fleet.delete(name);
    expect(usedOn(fleet)).to.equal(undefined);
  });

  it('counts a shared claim once, for as long as any of its pods is there', async () => {
    const fleet = withGpus([{ count: 2 }, { count: 2 }], { budget: { [DEVICES]: '2' } });
    const claim = using(fleet, aResourceClaim({ name: 'shared', count: 2 }));
    for (const name of ['a', 'b']) fleet.create(name, claim);
    await fleet.settle();
    expect(fleet.copyOf('b').pod.spec.nodeName).to.equal(fleet.copyOf('a').pod.spec.nodeName);
    fleet.delete('a');
    expect(usedOn(fleet)).to.equal(2n);
    fleet.delete('b');
    expect(usedOn(fleet)).to.equal(undefined);
  });
});

describe('pods of different groups that share a claim', () => {
  it('follow the first that has been promised a remote, although another has more room', async () => {
    const fleet = aFleet({ east: [{ cpu: '4' }], west: [{ cpu: '4' }] });
    equip(equip(fleet, 'east', [{ count: 4 }]), 'west', [{ count: 4 }]);
    const [a, b] = ['a', 'b'].map((name) => aResourceClaim({ name }));
    fleet.create('pod-0', { cpu: '2', ...using(fleet, a, b) });
    fleet.create('pod-1', { cpu: '1', ...using(fleet, b) });
    await fleet.settle();
    expect(fleet.running('pod')).to.deep.equal(['east', 'east']);
  });
});

describe('urgent pods that share a claim', () => {
  for (const [lack, count, spec] of [
    ['the device', 1, {}],
    ['the budget', 2, { budget: { [DEVICES]: '1' } }],
  ] as const) {
    it(`evict one pod between them for ${lack}, and start only once that has gone`, async () => {
      const fleet = withGpus([{ count }], { preemption: 'LowerPriority', ...spec });
      fleet.create('victim', asking(fleet));
      await fleet.settle();
      const claim = using(fleet, aResourceClaim({ name: 'shared' }));
      // Pods of different groups do not wait for each other.
      for (const name of ['urgent-a', 'urgent-b'])
        fleet.create(name, { ...claim, priority: 100, labels: { 'spillway.dev/group': name } });
      await fleet.settle();
      expect([fleet.stopping, fleet.running('urgent')]).to.deep.equal([['victim'], []]);
      await stopVictims(fleet);
      expect(fleet.running('urgent')).to.deep.equal(['east', 'east']);
    });
  }
});

describe('victims that share a claim', () => {
  for (const [lack, count, spec] of [
    ['its device', 2, {}],
    ['its share of the budget', 3, { budget: { [DEVICES]: '2' } }],
  ] as const) {
    it(`cannot be joined by their replacement while a preemptor waits for ${lack}`, async () => {
      const fleet = withGpus([{ count }], { preemption: 'LowerPriority', ...spec });
      const [own, shared] = [asking(fleet), using(fleet, aResourceClaim({ name: 'gpu' }))];
      fleet.create('bystander', { ...own, priority: 100 });
      fleet.create('victim', shared);
      await fleet.settle();
      putClaim(fleet, 'bystander', allocatedOn('east-0', ['gpu-0']));
      putClaim(fleet, 'gpu-uid', { ...allocatedOn('east-0', ['gpu-1']), reservedFor: [{ uid: 'victim-copy' }] });
      fleet.create('urgent', { ...own, priority: 100 });
      await fleet.settle();
      fleet.create('replacement', shared);
      await fleet.settle();
      expect([fleet.stopping, fleet.running('replacement')]).to.deep.equal([['victim'], []]);
      await stopVictims(fleet);
      putClaim(fleet, 'gpu-uid', {});
      await fleet.settle();
      expect([fleet.running('urgent'), fleet.running('replacement')]).to.deep.equal([['east'], []]);
    });
  }
});

describe('a gang with claims', () => {
  function submit(fleet, size, options) {
    for (let index = 0; index < size; index++) fleet.create(`train-${index}`, memberOf('train', size, options));
  }

  it('leaves a home that has the CPUs for it and too few devices, once its claims exist', async () => {
    const nodes = [{ cpu: '8' }];
    const fleet = aFleet({ home: nodes, east: nodes }, { podOffloadingStrategy: 'LocalAndRemote' });
    equip(equip(fleet, 'home', [{ count: 1 }]), 'east', [{ count: 2 }]);
    fleet.isQuotaSpent = true;
    submit(fleet, 2, asking(fleet));
    await fleet.settleAndExplain();
    expect(fleet.reasonOn('train-0').message).to.include('has not made its ResourceClaim gpu');
    generateClaims(fleet);
    await fleet.settle();
    expect(fleet.running('train')).to.deep.equal(['east', 'east']);
  });

  for (const [what, driver, selectors, cluster] of [
    ['a selector that Spillway cannot evaluate', GPU, ['uint(1) == 1u'], '(home)'],
    ['devices at home that Spillway cannot judge', GPU, undefined, '(home)'],
    ['such devices of another class only', 'nic.example.com', undefined, 'east'],
  ] as const) {
    it(`goes to ${cluster} with ${what}`, async () => {
      const fleet = aFleet({ home: [{}], east: [{}] }, { podOffloadingStrategy: 'LocalAndRemote' });
      equip(equip(fleet, 'home', []), 'east', [{ count: 2 }]);
      const slice = aResourceSlice({ node: 'home-0', driver });
      slice.spec.devices[0].allowMultipleAllocations = !selectors;
      fleet.put(fleet.home.devices.slices, slice);
      submit(fleet, 2, asking(fleet, { selectors }));
      await fleet.settle();
      expect(gangRecordOf(fleet.pod('train-0'))?.cluster).to.equal(cluster);
    });
  }

  it("keeps a lost member's device for its replacement, although the remote frees that only later", async () => {
    const fleet = withGpus([{ count: 2 }]);
    const claim = asking(fleet);
    submit(fleet, 2, claim);
    await fleet.settle();
    putClaim(fleet, 'train-0', allocatedOn('east-0', ['gpu-0']));
    fleet.create('rival', claim);
    await fleet.settle();
    fleet.finish('train-0', 'Failed');
    await fleet.settle();
    putClaim(fleet, 'train-0', {});
    await fleet.settle();
    expect(fleet.running('rival')).to.deep.equal([]);
    fleet.create('train-2', memberOf('train', 2, claim));
    await fleet.settle();
    expect(fleet.running('train')).to.deep.equal(['east', 'east']);
  });

  it('puts a claim that it shares on the node that has room for all of it', async () => {
    const fleet = equip(aFleet({ east: [{ cpu: '2' }, { cpu: '3' }] }), 'east', [{}, {}]);
    submit(fleet, 3, { cpu: '1', ...using(fleet, aResourceClaim({ name: 'shared' })) });
    await fleet.settle();
    expect([0, 1, 2].map((index) => fleet.copyOf(`train-${index}`)?.pod.spec.nodeName)).to.deep.equal(
      Array(3).fill('east-1'),
    );
  });
});
