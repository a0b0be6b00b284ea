// The spec of a ResourceClaim or a ResourceClaimTemplate that a file brings with it.
import { z } from 'zod';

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
