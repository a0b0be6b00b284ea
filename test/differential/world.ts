import { HOSTNAME_LABEL } from '../../src/api/names.ts';
import type { Container, Labels, LabelSelector, Node, Pod, PodAffinityTerm } from '../../src/api/objects.ts';
import { aPod, type PodOptions } from '../support/builders.ts';
import { Dice } from '../support/dice.ts';

export const WORLD_LABEL = 'test/world';
export const GPU = 'example.com/gpu';
const APPS = ['a', 'b'];
export const READY = { conditions: [{ type: 'Ready', status: 'True' }] };
/** `bare` has exactly 1 CPU and 1Gi free; `crowded` is at its pod limit, or one below. */
export const ROLES = ['plain', 'busy', 'tainted', 'cordoned', 'crowded', 'bare'] as const;
export type Role = (typeof ROLES)[number];

export const namespacesOf = (slot: number) => ({ own: `slot${slot}-own`, other: `slot${slot}-other` });

export const aContainer = (name: string, fields: Partial<Container>): Container => ({
  name,
  image: 'lab.test/busybox:1',
  ...fields,
});

export interface Resident {
  pod: Pod;
  state: 'running' | 'terminating' | 'finished';
}

/** A few nodes and their pods. Its namespaces and topology keys are its own, so that many can share a cluster. */
export class World {
  readonly name: string;
  readonly dice: Dice;
  readonly namespaces: { own: string; other: string };
  readonly zoneKey: string;
  readonly hostKey: string;
  readonly residents: Resident[];
  readonly nodes: Node[];

  constructor(round: number, slot: number) {
    this.name = `r${round}s${slot}`;
    this.dice = new Dice(this.name);
    this.namespaces = namespacesOf(slot);
    this.zoneKey = `${this.name}/zone`;
    this.hostKey = `${this.name}/host`;
    const hosts = ['busy', 'busy', 'busy', 'plain', 'crowded', 'tainted', 'cordoned'] as const;
    this.residents = hosts.map((role, index) => this.#resident(role, index));
    this.nodes = ROLES.map((role) => this.#node(role));
  }

  nodeName(role: Role): string {
    return `${this.name}-${role}`;
  }

  labels(): Labels {
    return { app: this.dice.pick(APPS), ...this.dice.maybe(80, { track: this.dice.pick(['old', 'new']) }) };
  }

  selector(): LabelSelector {
    const { dice } = this;
    const app = dice.pick(APPS);
    if (dice.chance(60)) return { matchLabels: { app } };
    return dice.pick<LabelSelector>([
      { matchExpressions: [{ key: 'app', operator: 'In', values: APPS }] },
      { matchExpressions: [{ key: 'app', operator: 'NotIn', values: [app] }] },
      { matchExpressions: [{ key: 'app', operator: 'Exists' }] },
      { matchExpressions: [{ key: 'tier', operator: 'DoesNotExist' }] },
      { matchLabels: { app: 'absent' } },
      {},
    ]);
  }

  term(fields: Partial<PodAffinityTerm> = {}): PodAffinityTerm {
    return { topologyKey: this.dice.pick([this.zoneKey, this.hostKey]), labelSelector: this.selector(), ...fields };
  }

  scope(): Partial<PodAffinityTerm> {
    const { own, other } = this.namespaces;
    return this.dice.pick<Partial<PodAffinityTerm>>([
      { namespaces: [other] },
      { namespaces: [own, other] },
      { namespaceSelector: {} },
      { namespaceSelector: { matchLabels: { side: 'other' } } },
      { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': own } } },
      { namespaces: [own], namespaceSelector: { matchLabels: { side: 'other' } } },
    ]);
  }

  hostPort() {
    const { dice } = this;
    const hostIP = dice.pick([undefined, undefined, '0.0.0.0', '127.0.0.1', '127.0.0.2']);
    return { containerPort: 80, hostPort: dice.pick([80, 80, 80, 81]), protocol: dice.maybe(20, 'UDP'), hostIP };
  }

  #resident(role: Role, index: number): Resident {
    const { dice } = this;
    const gpu = dice.maybe(20, { [GPU]: '1' });
    const requests = { cpu: dice.pick(['100m', '0.25', '5e-1']), memory: dice.pick(['0', '256Mi', '0.25Gi', '1e8']) };
    const sidecar = aContainer('side', { restartPolicy: 'Always', resources: { requests: { cpu: '250m' } } });
    const repelling = this.term({
      labelSelector: { matchLabels: { loud: 'yes' } },
      ...dice.maybe(40, { topologyKey: HOSTNAME_LABEL }),
      ...dice.maybe(30, { matchLabelKeys: ['track'] }),
      ...dice.maybe(40, this.scope()),
    });
    const options: PodOptions = {
      name: `${this.name}-resident-${index}`,
      namespace: dice.chance(70) ? this.namespaces.own : this.namespaces.other,
      labels: this.labels(),
      nodeName: this.nodeName(role),
      tolerations: [{ operator: 'Exists' }],
      container: { resources: { requests, limits: gpu }, ports: dice.maybe(60, [this.hostPort()]) },
      initContainers: dice.maybe(20, [sidecar]),
      affinity: dice.maybe(50, { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [repelling] } }),
    };
    return { pod: aPod(options), state: dice.chance(80) ? 'running' : dice.pick(['terminating', 'finished']) };
  }

  #node(role: Role): Node {
    const { dice } = this;
    const name = this.nodeName(role);
    const labels = {
      [WORLD_LABEL]: this.name,
      [HOSTNAME_LABEL]: name,
      [this.hostKey]: name,
      ...dice.maybe(90, { [this.zoneKey]: dice.pick(['x', 'y', 'z']) }),
      ...dice.maybe(60, { disk: dice.pick(['ssd', 'hdd', '']) }),
      ...dice.maybe(90, { cores: dice.pick(['4', '8', '08', '16', '16', '4', 'many']) }),
    };
    const allocatable = {
      cpu: role === 'bare' ? dice.pick(['1', '1000m', '0.9999']) : dice.pick(['1', '1500m', '2']),
      memory: role === 'bare' ? dice.pick(['1Gi', '1073741824']) : dice.pick(['1Gi', '1.5Gi', '1G']),
      pods: role === 'crowded' ? dice.pick(['1', '2']) : '110',
      ...dice.maybe(70, { [GPU]: dice.pick(['1', '2']), 'ephemeral-storage': '1Gi' }),
    };
    const taints = dice.several(1, 2, (index) => ({
      key: `taint${index}`,
      value: dice.pick(['one', 'one', undefined]),
      effect: dice.pick(['NoSchedule', 'NoSchedule', 'NoExecute', 'PreferNoSchedule']),
    }));
    return {
      metadata: { name, labels },
      spec: { unschedulable: role === 'cordoned', taints: role === 'tainted' ? taints : undefined },
      status: { capacity: allocatable, allocatable, ...READY },
    };
  }
}
