// The devices that a placement would give a workload, for those who ask without placing it.
import type { Inventory } from '../inventory/inventory.ts';
import type { Transaction } from '../transaction.ts';
import type { NodeAssignment } from '../workload.ts';

export interface GivenDevices {
  /** It is unset if an autoscaler must add the node first. */
  node?: string;
  claim: string;
  /** The request, or `request/alternative`. It is unset if other pods have been given the claim's devices already. */
  request?: string;
  class?: string;
  /** Each as `driver/pool/name`. A node that is yet to be added has only their drivers. */
  devices: string[];
}

function givenTo({ info, node }: NodeAssignment, { devices: inventory }: Inventory): GivenDevices[] {
  if (!info.devices) return [];
  const isPlanned = node.template !== undefined;
  const picks = inventory.picksFor(info.devices, node);
  return info.devices.claims.flatMap((claim): GivenDevices[] => {
    const where = { node: isPlanned ? undefined : node.name, claim: claim.name };
    const own = picks.get(claim);
    if (!own) return [{ ...where, devices: inventory.claimed.get(claim.key)?.held ?? [] }];
    return [...new Set(own.map(({ alternative }) => alternative))].map((alternative) => ({
      ...where,
      request: alternative.name,
      class: alternative.className,
      devices: own
        .filter((pick) => pick.alternative === alternative)
        .map(({ device }) => (isPlanned && device.nodeName ? device.properties.driver : device.id)),
    }));
  });
}

/** The cluster's scheduler makes the final choice, and may take others that serve as well. */
export function devicesOf(
  assignments: NodeAssignment[],
  inventory: Inventory,
  transaction: Transaction,
): GivenDevices[] | undefined {
  if (!assignments.some(({ info }) => info.devices)) return undefined;
  const given: GivenDevices[] = [];
  const mark = transaction.mark();
  for (const assignment of assignments) {
    given.push(...givenTo(assignment, inventory));
    transaction.occupy(inventory, assignment.info, assignment.node);
  }
  transaction.rollback(mark);
  // The members of a gang that share a claim would each list it.
  return given.filter(({ request, claim }, at) => request ?? given.findIndex((each) => each.claim === claim) === at);
}
