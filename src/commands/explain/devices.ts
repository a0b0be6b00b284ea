// The devices that a workload would get, and the claims and claim templates that a file brings with it.
import { z } from 'zod';
import type { Inventory } from '../../placement/inventory/inventory.ts';
import { occupy } from '../../placement/transaction.ts';
import type { NodeAssignment } from '../../placement/workload.ts';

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
    if (!own) return [{ ...where, devices: inventory.holdings.get(claim.key)?.held ?? [] }];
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
export function devicesOf(assignments: NodeAssignment[], inventory: Inventory): GivenDevices[] | undefined {
  if (!assignments.some(({ info }) => info.devices)) return undefined;
  const given: GivenDevices[] = [];
  const occupants = assignments.map((assignment) => {
    given.push(...givenTo(assignment, inventory));
    return occupy(inventory, assignment.info, assignment.node);
  });
  for (const occupant of occupants) inventory.remove(occupant);
  // The members of a gang that share a claim would each list it.
  return given.filter(({ request, claim }, at) => request ?? given.findIndex((each) => each.claim === claim) === at);
}

const selectors = z.array(z.looseObject({ cel: z.object({ expression: z.string() }).optional() })).optional();
const exact = z.looseObject({
  deviceClassName: z.string(),
  selectors,
  allocationMode: z.string().optional(),
  count: z.int().min(1).optional(),
});
const request = z
  .looseObject({
    name: z.string(),
    exactly: exact.optional(),
    firstAvailable: z.array(exact.extend({ name: z.string() })).optional(),
  })
  .refine(
    ({ exactly, firstAvailable }) => !exactly !== !firstAvailable?.length,
    'needs either exactly or firstAvailable',
  );
const constraint = z.looseObject({ requests: z.array(z.string()).optional(), matchAttribute: z.string().optional() });

export const resourceClaimSpec = z.looseObject({
  devices: z
    .looseObject({ requests: z.array(request).optional(), constraints: z.array(constraint).optional() })
    .optional(),
});
