// The spec of a ResourceClaim or a ResourceClaimTemplate that a file brings with it.
import { z } from 'zod';

/** Kubernetes has this field, and a pod that uses it is told that Spillway does not support it. */
const unsupported = z.unknown().optional();

const selectors = z.array(z.strictObject({ cel: z.object({ expression: z.string() }).optional() })).optional();
const exact = z.strictObject({
  deviceClassName: z.string(),
  selectors,
  allocationMode: z.enum(['ExactCount', 'All']).optional(),
  count: z.int().min(1).optional(),
  adminAccess: unsupported,
  tolerations: unsupported,
  capacity: unsupported,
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
const constraint = z.strictObject({
  requests: z.array(z.string()).optional(),
  matchAttribute: z.string().optional(),
  distinctAttribute: unsupported,
});

export const resourceClaimSpec = z.strictObject({
  devices: z
    .looseObject({
      requests: z.array(request).optional(),
      constraints: z.array(constraint).optional(),
      config: z.array(z.unknown()).optional(),
    })
    .optional(),
});
