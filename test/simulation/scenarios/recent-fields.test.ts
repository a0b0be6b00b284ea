import { expect } from 'chai';
import { Nodes, Pods } from '../../../src/kube/kinds.ts';
import { Refusal } from '../api-server/refusal.ts';
import { aJob, aNode, aPod, NAMESPACE } from '../builders.ts';
import { phaseOf, runningPods, wordsOn } from '../observations.ts';
import { aWorld } from '../world.ts';

const withPolicy = (spec) => ({ policies: { [NAMESPACE]: spec } });
const REMOTE_ONLY = withPolicy({ podOffloadingStrategy: 'Remote' });
const SPILLING = withPolicy({ podOffloadingStrategy: 'LocalAndRemote', preference: 'LocalFirst' });
const PATHS = {
  'remote-only': REMOTE_ONLY,
  spilling: SPILLING,
  'spilling under one scheduler': { ...SPILLING, oneScheduler: true },
  'remote-first under one scheduler': {
    ...withPolicy({ podOffloadingStrategy: 'LocalAndRemote', preference: 'RemoteFirst' }),
    oneScheduler: true,
  },
};

const mounting = (fields) => ({
  volumes: [{ name: 'tmp', emptyDir: {} }],
  containers: [{ name: 'main', image: 'work', volumeMounts: [{ name: 'tmp', mountPath: '/tmp', ...fields }] }],
});
const NOEXEC = mounting({ bindMountOptions: ['noexec'] });
const NOVEL = mounting({ novelty: 'strict' });

const without = (field, object) =>
  JSON.parse(JSON.stringify(object, (key, value) => (key === field ? undefined : value)));

/** Each makes a remote treat the field `novelty` as a real API server may. */
const OLDER_REMOTES = {
  'has its feature gate off': (pod) => without('novelty', pod),
  'has never heard of it': (pod) => {
    if (!JSON.stringify(pod.spec).includes('novelty')) return pod;
    const message = 'strict decoding error: unknown field "spec.containers[0].volumeMounts[0].novelty"';
    throw new Refusal(400, 'BadRequest', `Pod in version "v1" cannot be handled as a Pod: ${message}`);
  },
};
const admitPods = (remote, admit) =>
  remote.server.admitters.push((kind, pod, old) => (kind === Pods && !old ? admit(pod) : undefined));

function declaring(declaredFeatures, options = {}) {
  const node = aNode(options);
  return { ...node, status: { ...node.status, declaredFeatures } };
}

/** The remote reports another version, which Spillway reads again within ten minutes. */
async function upgrade(world, remote, gitVersion) {
  const answer = remote.rest.answer.bind(remote.rest);
  remote.rest.answer = (request, target) =>
    request.path === '/version' ? { code: 200, text: JSON.stringify({ gitVersion }) } : answer(request, target);
  await world.advance('11m');
}

describe('a field that Spillway has never heard of', () => {
  for (const [behaviour, admit] of Object.entries(OLDER_REMOTES)) {
    for (const [path, options] of Object.entries(PATHS)) {
      it(`takes a Job that is ${path} past a remote that ${behaviour}, to one that keeps it`, async () => {
        const world = await aWorld({ east: [aNode()], west: [] }, options);
        admitPods(world.east, admit);
        await world.run(aPod());
        const job = world.home.create(aJob({ parallelism: 3, backoffLimit: 0, spec: NOVEL }));
        await world.advance('30s');
        const [pod] = world.home.pods(job);
        expect(world.home.pods(job).filter(({ spec }) => spec.nodeName)).to.deep.equal([]);
        expect(wordsOn(world, pod)).to.include("would drop a container's volumeMounts.novelty");

        world.west.create(aNode());
        await world.until(() => runningPods(world, job).length === 3, '1m');
        expect(world.east.pods(job)).to.deep.equal([]);
        expect(world.west.pods(job)[0].spec.containers[0].volumeMounts[0].novelty).to.equal('strict');
      });
    }
  }

  it('is not dropped from a pod that was bound while its dry run could not be made', async () => {
    const world = await aWorld({ east: [aNode()] }, REMOTE_ONLY);
    const pod = world.home.create(aPod({ spec: NOVEL }));
    admitPods(world.east, (copy) => {
      if (!world.home.get(pod).spec.nodeName) throw new Refusal(500, 'InternalError', 'a webhook is down');
      return without('novelty', copy);
    });
    await world.advance('1m');
    expect(world.east.pods(pod)).to.deep.equal([]);
    expect(world.home.get(pod).spec.nodeName).to.equal('spillway-east');
    expect(world.home.get(pod).status.message).to.include('would drop');
  });

  it('costs ordinary pods no dry run', async () => {
    const world = await aWorld({ east: [aNode()] }, REMOTE_ONLY);
    const tried = [];
    admitPods(world.east, (pod) => void tried.push(pod));
    await world.run(aJob({ parallelism: 5, spec: mounting({ readOnly: true }) }));
    expect(tried).to.have.length(5);
  });
});

describe('the fields of Kubernetes 1.37', () => {
  for (const [field, spec] of Object.entries({
    bindMountOptions: NOEXEC,
    'emptyDir.mode': { volumes: [{ name: 'tmp', emptyDir: { mode: 0 } }] },
  })) {
    it(`keep a pod with ${field} from an older remote until its upgrade`, async () => {
      const world = await aWorld({ east: [declaring(['VolumeBindMountOptions'])] }, REMOTE_ONLY);
      const pod = world.home.create(aPod({ spec }));
      await world.advance('1m');
      expect(wordsOn(world, pod)).to.include(field).and.include('upgrade the remote to 1.37');
      await upgrade(world, world.east, 'v1.37.0');
      expect(phaseOf(world, pod)).to.equal('Running');
    });
  }
});

describe('the declared features of a virtual node', () => {
  const declared = (world) => world.home.get(aNode({ name: 'spillway-east' })).status.declaredFeatures;

  it('are those of its real nodes, less the one about the kubelet API, and outlast an outage', async () => {
    const nodes = [
      declaring(['Zeta', 'ExtendWebSocketsToKubelet']),
      declaring(['Alpha', 'not a name'], { name: 'new' }),
    ];
    const world = await aWorld({ east: nodes });
    await world.advance('5s');
    expect(declared(world)).to.deep.equal(['Alpha', 'Zeta']);
    world.east.delete(nodes[1]);
    await world.advance('5s');
    expect(declared(world)).to.deep.equal(['Zeta']);
    world.east.disconnect();
    await world.advance('2m');
    expect(declared(world)).to.deep.equal(['Zeta']);
  });

  it('include what a pod may need if the remote can add nodes', async () => {
    const world = await aWorld({ east: [] });
    const nodeTemplates = [{ allocatable: { cpu: '4' }, maxNodes: 2 }];
    world.home.patch({ kind: 'RemoteCluster', metadata: { name: 'east' } }, { spec: { nodeTemplates } });
    await world.until(() => declared(world)?.includes('VolumeBindMountOptions'), '10s');
  });

  it('are not written again and again to a home that drops them, and appear after its upgrade', async () => {
    const world = await aWorld({ east: [aNode()] });
    const { rest } = world.home;
    const answer = rest.answer.bind(rest);
    let attempts = 0;
    rest.answer = (request, target) => {
      if (target.plural !== Nodes.plural || !request.body?.includes('declaredFeatures')) return answer(request, target);
      attempts++;
      return answer(
        { ...request, body: JSON.stringify(without('declaredFeatures', JSON.parse(request.body))) },
        target,
      );
    };
    for (let added = 0; added < 5; added++) {
      world.east.create(declaring(['Alpha']));
      await world.advance('10s');
    }
    expect(attempts).to.equal(1);
    rest.answer = answer;
    await world.until(() => declared(world)?.includes('Alpha'), '11m');
  });
});
