import type { Labels, Pod, Taint } from '../../../src/api/objects.ts';
import { eligibilityFor } from '../../../src/placement/eligibility.ts';
import { fitOn } from '../../../src/placement/fit.ts';
import { Inventory } from '../../../src/placement/inventory/inventory.ts';
import { factsOf } from '../../../src/placement/inventory/node-facts.ts';
import { Ledger } from '../../../src/placement/ledger.ts';
import type { RemoteInfo } from '../../../src/placement/remote-info.ts';
import { finish } from '../../../src/placement/slices.ts';
import { podWorkload } from '../../../src/placement/workload.ts';
import { aPolicy, aRemoteCluster } from '../../support/builders.ts';

export interface NodeSketch {
  cpu?: string;
  labels?: Labels;
  taints?: Taint[];
}

/** Its nodes are named n0, n1 and so on. */
export function inventoryOf(...nodes: NodeSketch[]): Inventory {
  const inventory = new Inventory();
  for (const [index, { cpu = '4', labels, taints }] of nodes.entries()) {
    const status = { allocatable: { cpu, pods: '110' } };
    inventory.setNode(factsOf({ metadata: { name: `n${index}`, labels }, spec: { taints }, status }));
  }
  return inventory;
}

const remoteFacts = (facts: Partial<RemoteInfo> = {}): RemoteInfo => ({
  homeId: 'home',
  cluster: aRemoteCluster(),
  unavailable: undefined,
  virtualNode: factsOf({ metadata: { name: 'spillway-east' } }),
  inventory: inventoryOf({}),
  namespace: () => undefined,
  quotas: () => [],
  limitRanges: () => [],
  runtimeClass: () => undefined,
  podsIn: () => [],
  podsOf: () => 0,
  used: new Map(),
  usedBy: () => undefined,
  usedHereBy: () => undefined,
  sharedBudgetOf: () => [],
  tenant: () => undefined,
  refusalOf: () => undefined,
  checkAtHome: () => undefined,
  ...facts,
});

export const verdictOn = (pod: Pod, facts?: Partial<RemoteInfo>) =>
  finish(
    fitOn(
      podWorkload(eligibilityFor({ pod, policy: aPolicy(), namespace: undefined, forced: false })),
      remoteFacts(facts),
      new Ledger().begin(),
    ),
  );
