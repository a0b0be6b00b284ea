import { HOSTNAME_LABEL } from '../../../src/api/names.ts';
import type {
  AllocatedDevice,
  DeviceClass,
  DeviceRequest,
  ExactRequest,
  NodeSelector,
  ResourceClaim,
  ResourceClaimSpec,
  ResourceSlice,
} from '../../../src/api/devices.ts';
import type { Node, Pod } from '../../../src/api/objects.ts';
import { aPod } from '../../support/builders.ts';
import { Dice } from '../../support/dice.ts';
import { READY } from '../world.ts';
import { expanded, propertiesOf } from './expressions.ts';

export const NAMESPACE = 'devices';
const SLOT_LABEL = 'test/slot';

type Reach = Pick<ResourceSlice['spec'], 'nodeName' | 'nodeSelector' | 'allNodes'>;
type Constraints = NonNullable<ResourceClaimSpec['devices']>['constraints'];

/** The cases that run at once each have a slot: two nodes, in different racks. */
export const nodesOf = (slot: string): Node[] =>
  ['a', 'b'].map((rack) => {
    const name = `${slot}-${rack}`;
    const labels = { [SLOT_LABEL]: slot, [HOSTNAME_LABEL]: name, rack };
    return { metadata: { name, labels }, status: { capacity: { pods: '999' }, ...READY } };
  });

/** One pod with its claims, and the objects of a driver that no other case uses. */
export class DeviceCase {
  readonly name: string;
  readonly driver: string;
  readonly dice: Dice;
  readonly nodeNames: string[];
  readonly classes: DeviceClass[] = [];
  readonly slices: ResourceSlice[] = [];
  readonly claims: ResourceClaim[] = [];
  readonly #slot: string;
  readonly #used: string[] = [];
  #names = 0;
  /** Without it, the pod may go to either node of the slot. */
  pinnedTo: string | undefined;

  constructor(name: string, slot: string) {
    this.name = name;
    this.driver = `${name}.test`;
    this.dice = new Dice(name);
    this.#slot = slot;
    this.nodeNames = nodesOf(slot).map(({ metadata }) => metadata.name);
    this.addClass();
  }

  get pod(): Pod {
    return aPod({
      name: this.name,
      namespace: NAMESPACE,
      nodeSelector: { [SLOT_LABEL]: this.#slot, ...(this.pinnedTo && { [HOSTNAME_LABEL]: this.pinnedTo }) },
      // No kubelet plays the nodes, so they are tainted as not ready.
      tolerations: [{ operator: 'Exists' }],
      resourceClaims: this.#used.map((each) => ({ name: each, resourceClaimName: each })),
    });
  }

  /** The nodes of this slot whose rack is, or is not, one of these. */
  racks(operator: 'In' | 'NotIn', ...values: string[]): NodeSelector {
    const ofSlot = { key: SLOT_LABEL, operator: 'In', values: [this.#slot] };
    return { nodeSelectorTerms: [{ matchExpressions: [ofSlot, { key: 'rack', operator, values }] }] };
  }

  addClass(...expressions: string[]): string {
    const name = this.#newName();
    const selectors = this.#selectors([`device.driver == '${this.driver}'`, ...expressions]);
    this.classes.push({ metadata: { name }, spec: { selectors } });
    return name;
  }

  /** Adds a slice for each size, and returns the pool's name. A pool is incomplete if some slices are `missing`. */
  addPool(
    sizes: number[],
    reach: Reach = { nodeName: this.nodeNames[0] },
    { name = this.#newName(), generation = 1, missing = 0 } = {},
  ): string {
    const { driver, dice } = this;
    const pool = { name, generation, resourceSliceCount: sizes.length + missing };
    // Two generations of a pool have devices of the same names.
    let count = 0;
    for (const length of sizes) {
      const devices = Array.from({ length }, () => ({ name: `device-${count++}`, ...propertiesOf(dice, driver) }));
      this.slices.push({ metadata: { name: this.#newName() }, spec: { driver, pool, ...reach, devices } });
    }
    return name;
  }

  /** Asks for so many devices, or for all, that pass the expressions. */
  asking(
    count: number | 'All',
    expressions: string[] = [],
    deviceClassName = this.classes[0]!.metadata.name,
  ): ExactRequest {
    const amount = count === 'All' ? { allocationMode: 'All' } : count === 1 && this.dice.chance(50) ? {} : { count };
    return { deviceClassName, selectors: this.#selectors(expressions), ...amount };
  }

  /** Gives the pod a claim with the requests r0, r1 and so on. A list stands for the alternatives a0, a1 and so on. */
  addClaim(wanted: (ExactRequest | ExactRequest[])[], constraints?: Constraints): void {
    const requests = wanted.map((each, index): DeviceRequest => {
      if (!Array.isArray(each)) return { name: `r${index}`, exactly: each };
      return { name: `r${index}`, firstAvailable: each.map((exact, rank) => ({ name: `a${rank}`, ...exact })) };
    });
    const name = this.#newName();
    this.claims.push({ metadata: { namespace: NAMESPACE, name }, spec: { devices: { requests, constraints } } });
    this.#used.push(name);
  }

  /** Adds a claim that has been allocated each device with that chance. The pod may share it. */
  addAllocated(percent: number, options: { adminAccess?: true; sharedOn?: NodeSelector } = {}): void {
    const { adminAccess, sharedOn } = options;
    const all = this.slices.flatMap(({ spec: { driver, pool, devices = [] } }) =>
      devices.map(({ name }): AllocatedDevice => ({
        request: 'r0',
        driver,
        pool: pool.name,
        device: name,
        adminAccess,
      })),
    );
    const unique = new Map(all.map((each) => [`${each.pool}/${each.device}`, each]));
    const results = [...unique.values()].filter(() => this.dice.chance(percent));
    if (results.length === 0) return;
    const name = this.#newName();
    const requests = [{ name: 'r0', exactly: { ...this.asking(results.length), adminAccess } }];
    // kube-scheduler would deallocate a claim that keeps the pod from every node, if nothing else used it.
    const reservedFor = sharedOn && [{ apiGroup: 'other.test', resource: 'users', name, uid: name }];
    this.claims.push({
      metadata: { namespace: NAMESPACE, name },
      spec: { devices: { requests } },
      status: { allocation: { devices: { results }, nodeSelector: sharedOn }, reservedFor },
    });
    if (sharedOn) this.#used.push(name);
  }

  #selectors(expressions: string[]) {
    return expressions.map((each) => ({ cel: { expression: expanded(each, this.driver) } }));
  }

  #newName(): string {
    return `${this.name}-${this.#names++}`;
  }
}
