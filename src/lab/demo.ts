import { text } from 'node:stream/consumers';
import {
  FORCING_CLASS,
  GANG_CONDITION,
  GANG_LABEL,
  GANG_SIZE_ANNOTATION,
  HOSTNAME_LABEL,
  POLICY_NAME,
  virtualNodeName,
} from '../api/names.ts';
import { conditionOf, type KubeObject, type Node, type Pod, type PodSpec } from '../api/objects.ts';
import {
  Events,
  Namespaces,
  Nodes,
  pathOf,
  Pods,
  Policies,
  RemoteClusters,
  ResourceClaims,
  ResourceClaimTemplates,
  ServiceAccounts,
  Services,
} from '../kube/kinds.ts';
import type { Cluster } from './control-plane.ts';
import { DEVICE_MODEL_ANNOTATION, deviceModelOf, DEVICES_ANNOTATION, GPU_DRIVER } from './devices.ts';
import { isSchedulable, simulatedNode } from './kubelet/nodes.ts';
import type { Lab } from './lab.ts';
import { BUSYBOX_IMAGE } from './real-node/image.ts';

export const DEMO_REMOTES = ['east', 'west'];
export const DEMO_NAMESPACE = 'demo';

const GPU = 'nvidia.com/gpu';
// Keeps the story's other pods, whose sizes and images are made up, off the real node.
const REAL_TAINT = { key: 'lab.spillway.dev/real', effect: 'NoSchedule' };
const GPU_TAINT = { key: GPU, effect: 'NoSchedule' };
const CLAIMED_MEMORY = '40Gi';
const BURST_PODS = 12;
const GANG_SIZE = 3;
const GANG_CPUS = '2';
const OVERSIZED_CPUS = '5';

const pool = (prefix: string, count: number, cpu: string) =>
  Array.from({ length: count }, (_, index) => simulatedNode(`${prefix}-${index + 1}`, { cpu }));

function aNodeWithDevice(name: string, model: string): Node {
  const { metadata, status } = simulatedNode(name, { cpu: '2' });
  const annotations = { [DEVICES_ANNOTATION]: '1', [DEVICE_MODEL_ANNOTATION]: model };
  return { metadata: { ...metadata, annotations }, spec: { taints: [GPU_TAINT] }, status };
}

// Wherever the other pods land, each remote's total still covers the oversized one, so only Spillway can refuse it.
const NODES: Record<string, Node[]> = {
  home: pool('home', 1, '4'),
  east: [...pool('east', 11, '2'), aNodeWithDevice('east-l4', 'L4')],
  west: [
    ...pool('west', 4, '4'),
    {
      ...simulatedNode('west-gpu', { cpu: '4', [GPU]: '1' }, { accelerator: 'gpu' }),
      spec: { taints: [GPU_TAINT] },
    },
    aNodeWithDevice('west-a100', 'A100'),
  ],
};

/** Where a pod is, as read from the cluster that runs it. */
export interface Placement {
  pod: string;
  cpu: string;
  phase: string;
  cluster?: string;
  node?: string;
}

type Say = (line: string) => void;

const resourcesOf = (cpu: string, limits?: Record<string, string>) => ({ requests: { cpu }, limits });

function aPod(name: string, resources: ReturnType<typeof resourcesOf>, spec: Partial<PodSpec> = {}): Pod {
  return {
    metadata: { name, namespace: DEMO_NAMESPACE },
    spec: { containers: [{ name: 'main', image: 'busybox', resources }], ...spec },
  };
}

function describeNodes(nodes: Node[] = []): string {
  const counts = new Map<string, number>();
  for (const node of nodes) {
    const { cpu, [GPU]: gpus } = node.status?.allocatable ?? {};
    const device = node.metadata.annotations?.[DEVICES_ANNOTATION] && `a device of ${deviceModelOf(node).memory}`;
    const extra = gpus ? 'a GPU' : device;
    const shape = `${cpu} CPUs${extra ? ` and ${extra} (tainted)` : ''}`;
    counts.set(shape, (counts.get(shape) ?? 0) + 1);
  }
  return [...counts].map(([shape, count]) => `${count} ${count === 1 ? 'node' : 'nodes'} with ${shape}`).join(', ');
}

async function addNodes(lab: Lab, { name, client }: Cluster): Promise<void> {
  const real = lab.realNodes.get(name);
  if (real) await client.patch(Nodes, { name: real.name }, { spec: { taints: [REAL_TAINT] } });
  await Promise.all((NODES[name] ?? []).map((node) => client.create(Nodes, node)));
  await lab.waitFor(`${name}'s nodes`, async () => (await client.list(Nodes)).every(isSchedulable));
}

async function offloadNamespace({ home, remotes, waitFor }: Lab): Promise<void> {
  const policy = { namespace: DEMO_NAMESPACE, name: POLICY_NAME };
  await home.client.create(Namespaces, { metadata: { name: DEMO_NAMESPACE } });
  await home.client.create<KubeObject>(Policies, { metadata: policy });
  await waitFor('the policy to be Ready', async () => {
    const account = await home.client.get(ServiceAccounts, { namespace: DEMO_NAMESPACE, name: 'default' });
    return account && conditionOf(await home.client.get(Policies, policy), 'Ready')?.status === 'True';
  });
  for (const { name } of remotes) {
    await waitFor(`${name}'s room to show at home`, async () => {
      const node = await home.client.get(Nodes, { name: virtualNodeName(name) });
      return (node?.status?.allocatable?.cpu ?? '0') !== '0';
    });
  }
}

async function readPlacements({ home, remotes }: Lab): Promise<Placement[]> {
  const copies = await Promise.all(remotes.map(({ client }) => client.list(Pods)));
  return (await home.client.list(Pods, { namespace: DEMO_NAMESPACE })).map(({ metadata, spec, status }) => {
    const index = remotes.findIndex(({ name }) => virtualNodeName(name) === spec.nodeName);
    const copy = copies[index]?.find((candidate) => candidate.metadata.name === metadata.name);
    return {
      pod: metadata.name,
      cpu: spec.containers[0]?.resources?.requests?.cpu ?? '0',
      phase: status?.phase ?? 'Pending',
      cluster: spec.nodeName && (remotes[index] ?? home).name,
      node: index < 0 ? spec.nodeName : copy?.spec.nodeName,
    };
  });
}

/** Submits the pods, and says where they and any that were submitted earlier run, once all do. */
async function run(lab: Lab, pods: Pod[], say: Say, submitted: Pod[] = []): Promise<void> {
  for (const pod of pods) await lab.home.client.create(Pods, pod);
  const names = [...submitted, ...pods].map(({ metadata }) => metadata.name);
  let placements: Placement[] = [];
  await lab.waitFor(`${names.join(', ')} to run`, async () => {
    placements = (await readPlacements(lab)).filter(({ pod }) => names.includes(pod));
    return placements.every(({ phase, node }) => phase === 'Running' && node);
  });
  for (const { name } of [lab.home, ...lab.remotes]) {
    const here = placements.filter(({ cluster }) => cluster === name).map(({ pod }) => pod);
    if (here.length > 0) say(`   ${name} runs ${here.join(', ')}`);
  }
}

async function reasonForWaiting({ home, remotes, waitFor }: Lab, pod: Pod): Promise<string> {
  await home.client.create(Pods, pod);
  let reason = '';
  await waitFor(`each remote to refuse ${pod.metadata.name}`, async () => {
    const fieldSelector = `involvedObject.name=${pod.metadata.name},reason=NotOffloaded`;
    const events = await home.client.list(Events, { namespace: DEMO_NAMESPACE, fieldSelector });
    reason = events.find(({ message }) => remotes.every(({ name }) => message?.includes(name)))?.message ?? '';
    return reason;
  });
  return reason;
}

async function runWithClaim(lab: Lab, say: Say): Promise<void> {
  const expression = `device.capacity['${GPU_DRIVER}'].memory.compareTo(quantity('${CLAIMED_MEMORY}')) >= 0`;
  const request = { name: 'gpu', exactly: { deviceClassName: GPU_DRIVER, selectors: [{ cel: { expression } }] } };
  const metadata = { name: 'large-gpu', namespace: DEMO_NAMESPACE };
  await lab.home.client.create(ResourceClaimTemplates, {
    metadata,
    spec: { spec: { devices: { requests: [request] } } },
  });
  const resources = { ...resourcesOf('1'), claims: [{ name: 'gpu' }] };
  const resourceClaims = [{ name: 'gpu', resourceClaimTemplateName: metadata.name }];
  await run(lab, [aPod('claim', resources, { resourceClaims, tolerations: [GPU_TAINT] })], say);
  for (const { name, client } of lab.remotes) {
    const results = (await client.list(ResourceClaims)).flatMap(
      ({ status }) => status?.allocation?.devices?.results ?? [],
    );
    for (const { pool, device } of results)
      say(`   Spillway made a claim on ${name}, whose scheduler gave it the device ${device} of ${pool}.`);
  }
}

async function runGang(lab: Lab, say: Say): Promise<void> {
  const aMember = (number: number): Pod => {
    const { metadata, spec } = aPod(`gang-${number}`, resourcesOf(GANG_CPUS));
    const annotations = { [GANG_SIZE_ANNOTATION]: String(GANG_SIZE) };
    return { metadata: { ...metadata, labels: { [GANG_LABEL]: 'demo' }, annotations }, spec };
  };
  const first = aMember(1);
  const others = Array.from({ length: GANG_SIZE - 1 }, (_, index) => aMember(index + 2));
  await lab.home.client.create(Pods, first);
  let reason: string | undefined;
  await lab.waitFor('the first member to say why it waits', async () => {
    reason = conditionOf(await lab.home.client.get(Pods, first.metadata), GANG_CONDITION)?.message;
    return reason;
  });
  say(`   Alone, ${first.metadata.name} says: ${reason}`);
  await run(lab, others, say, [first]);
}

function aRealPod(name: string, script: string, nodeName: string): Pod {
  const env = [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }];
  const resources = resourcesOf('100m');
  return aPod(name, resources, {
    containers: [{ name: 'main', image: BUSYBOX_IMAGE, command: ['sh', '-c', script], env, resources }],
    nodeSelector: { [HOSTNAME_LABEL]: nodeName },
    tolerations: [REAL_TAINT],
  });
}

async function runAndShowLog(lab: Lab, pod: Pod, say: Say): Promise<void> {
  await run(lab, [pod], say);
  let log = '';
  await lab.waitFor("the real container's log", async () => {
    log = await text(await lab.home.client.open({ path: pathOf(Pods, pod.metadata, 'log') }));
    return log.endsWith('\n');
  });
  say(`   "kubectl logs ${pod.metadata.name}" at home prints: ${log.trimEnd()}`);
}

function runRealContainer(lab: Lab, nodeName: string, say: Say): Promise<void> {
  const script = 'echo "Hello from the pod $(hostname), on the node $NODE, under $(uname -sr)"; exec sleep inf';
  return runAndShowLog(lab, aRealPod('real', script, nodeName), say);
}

async function callThroughTunnel(lab: Lab, nodeName: string, say: Say): Promise<void> {
  const { name: home, client } = lab.home;
  // The relay, like any copy from now on, has to run on the real node.
  const spec = {
    network: 'Tunnel',
    nodeSelector: { [HOSTNAME_LABEL]: nodeName },
    podDefaults: { tolerations: [REAL_TAINT] },
  };
  await client.patch(RemoteClusters, { name: DEMO_REMOTES[0] as string }, { spec });

  const labels = { app: 'web' };
  const serve =
    'echo "Hello from the pod $(hostname), on the node $NODE" > /tmp/index.html; exec httpd -f -p 80 -h /tmp';
  const server = aRealPod('web', serve, lab.realNodes.get(home)?.name ?? '');
  await client.create(Services, { metadata: server.metadata, spec: { selector: labels, ports: [{ port: 80 }] } });
  await run(lab, [{ ...server, metadata: { ...server.metadata, labels } }], say);
  const call = `until wget -qO- http://web.${DEMO_NAMESPACE}.svc.cluster.local 2>/dev/null; do sleep 1; done; exec sleep inf`;
  await runAndShowLog(lab, aRealPod('caller', call, nodeName), say);
}

export async function playDemo(lab: Lab, say: Say): Promise<Placement[]> {
  const clusters = [lab.home, ...lab.remotes];
  const real = lab.realNodes.get(DEMO_REMOTES[0] as string);
  const caveat = real
    ? `except those of two more nodes, ${Array.from(lab.realNodes.values(), ({ name }) => name).join(' and ')}`
    : 'so no container really runs';
  say(`Three real Kubernetes control planes are up. Their kubelets are simulated, ${caveat}.`);
  for (const { name } of clusters) say(`   ${name}: ${describeNodes(NODES[name])}`);
  await Promise.all(clusters.map((cluster) => addNodes(lab, cluster)));
  await offloadNamespace(lab);
  say(`The namespace "${DEMO_NAMESPACE}" has the default policy: home first, then any remote.`);

  say(`\n1. A pod with "runtimeClassName: ${FORCING_CLASS}" is forced to leave, though home is empty.`);
  await run(lab, [aPod('forced', resourcesOf('1'), { runtimeClassName: FORCING_CLASS })], say);
  say('   The extender chose its remote, on behalf of a second scheduler that binds no pod at home.');

  say(`\n2. A burst of ${BURST_PODS} pods, 1 CPU each: home fills, and the rest spill.`);
  const names = Array.from({ length: BURST_PODS }, (_, index) => `burst-${String(index + 1).padStart(2, '0')}`);
  const burst = names.map((name) => aPod(name, resourcesOf('1')));
  await run(lab, burst, say);
  say("   These pods are unchanged. Home's own scheduler placed what fitted, and Spillway bound the others.");

  say('\n3. A pod that needs a GPU goes to the one cluster that has it.');
  const onGpuNodes = { nodeSelector: { accelerator: 'gpu' }, tolerations: [{ key: GPU, operator: 'Exists' }] };
  await run(lab, [aPod('gpu', resourcesOf('1', { [GPU]: '1' }), onGpuNodes)], say);

  say(`\n4. A pod whose ResourceClaim asks for a device with ${CLAIMED_MEMORY} of memory goes where there is one.`);
  await runWithClaim(lab, say);

  say(
    `\n5. A gang of ${GANG_SIZE} pods, ${GANG_CPUS} CPUs each, starts only when it is whole, and all in one cluster.`,
  );
  await runGang(lab, say);
  say('   Its members waited behind a scheduling gate, until Spillway had reserved room for them all.');

  say(`\n6. A pod of ${OVERSIZED_CPUS} CPUs fits no single node anywhere. It is not sent, and says why it waits:`);
  say(`   ${await reasonForWaiting(lab, aPod('too-big', resourcesOf(OVERSIZED_CPUS)))}`);
  if (real) {
    say(`\n7. A real container runs on ${real.name}, and its log is read at home.`);
    await runRealContainer(lab, real.name, say);
    say(`\n8. With "network: Tunnel", a pod on ${real.name} calls a Service at home, although no route joins the two.`);
    await callThroughTunnel(lab, real.name, say);
  }
  return readPlacements(lab);
}
