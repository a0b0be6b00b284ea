import { z } from 'zod';
import { perObject } from './memo.ts';
import { isAmount, isQuantity } from './quantity.ts';

// Only the fields that Spillway reads are checked. Go writes an absent list or map as null.
const text = z.string().nullish();
const list = <T extends z.ZodType>(item: T) => z.array(item).nullish();
const part = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).nullish();

export const labels = z.record(z.string(), z.string()).nullish();
const amount = z
  .custom(isQuantity, 'is not a quantity such as 500m, 2 or 1.5Gi')
  .refine(isAmount, 'must not be negative');
export const quantities = z.record(z.string(), amount).nullish();

const requirement = z.object({
  key: z.string(),
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt']),
  values: z.array(z.string()).optional(),
});
const term = z.object({ matchExpressions: list(requirement), matchFields: list(requirement) });
const selector = part({ matchLabels: labels, matchExpressions: list(requirement) });
const podTerm = z.object({
  topologyKey: z.string(),
  labelSelector: selector,
  namespaceSelector: selector,
  namespaces: list(z.string()),
  matchLabelKeys: list(z.string()),
  mismatchLabelKeys: list(z.string()),
});

export const toleration = z.object({ key: text, operator: text, value: text, effect: text });
export const terms = list(term);
export const podAffinity = part({
  requiredDuringSchedulingIgnoredDuringExecution: list(podTerm),
  preferredDuringSchedulingIgnoredDuringExecution: list(z.object({ weight: z.int(), podAffinityTerm: podTerm })),
});
export const affinity = part({
  nodeAffinity: part({
    requiredDuringSchedulingIgnoredDuringExecution: part({ nodeSelectorTerms: terms }),
    preferredDuringSchedulingIgnoredDuringExecution: list(z.object({ weight: z.int(), preference: term })),
  }),
  podAffinity,
  podAntiAffinity: podAffinity,
});
export const spreadConstraints = list(
  z.object({
    maxSkew: z.int(),
    topologyKey: z.string(),
    whenUnsatisfiable: z.enum(['DoNotSchedule', 'ScheduleAnyway']),
    minDomains: z.int().nullish(),
    nodeAffinityPolicy: text,
    nodeTaintsPolicy: text,
    labelSelector: selector,
    matchLabelKeys: list(z.string()),
  }),
);

const resources = part({ requests: quantities, limits: quantities });
const securityContext = part({
  capabilities: part({ add: list(z.string()) }),
  sysctls: list(z.object({ name: z.string() })),
});
const container = z.object({
  name: text,
  resources,
  securityContext,
  ports: list(z.object({ hostPort: z.int().nullish(), hostIP: text, protocol: text })),
  env: list(z.object({ name: z.string() })),
  envFrom: list(z.object({})),
  volumeMounts: list(z.object({ name: z.string() })),
});
const downwardApi = part({ items: list(z.object({})) });
const statuses = list(z.object({ name: z.string(), resources, allocatedResources: quantities }));

export const podSchema = z.object({
  metadata: z.object({
    name: text,
    namespace: text,
    uid: text,
    labels,
    annotations: labels,
    ownerReferences: list(z.object({ kind: z.string() })),
  }),
  spec: z.object({
    containers: z.array(container),
    initContainers: list(container),
    ephemeralContainers: list(container),
    nodeName: text,
    runtimeClassName: text,
    nodeSelector: labels,
    affinity,
    tolerations: list(toleration),
    topologySpreadConstraints: spreadConstraints,
    schedulingGates: list(z.object({ name: z.string() })),
    imagePullSecrets: list(z.object({ name: text })),
    resourceClaims: list(z.object({ name: z.string(), resourceClaimName: text, resourceClaimTemplateName: text })),
    resources,
    overhead: quantities,
    securityContext,
    volumes: list(
      z.object({
        name: z.string(),
        downwardAPI: downwardApi,
        projected: part({ sources: list(z.object({ downwardAPI: downwardApi })) }),
      }),
    ),
  }),
  status: part({
    conditions: list(z.object({ type: z.string() })),
    containerStatuses: statuses,
    initContainerStatuses: statuses,
  }),
});

/** Otherwise zod collects an issue for each item of a list, and a long list overflows its stack. */
const FIRST_ISSUE_ONLY: z.core.ParseContextInternal<z.core.$ZodIssue> = { abortEarly: true };

const compiled = perObject((schema: z.ZodType) => z.compile(schema));

/** The value without the fields that the schema does not name, or nothing if it breaks the schema. */
export function parsedWith<T>(schema: z.ZodType<T>, value: unknown): T | undefined {
  return compiled(schema).safeParse(value, FIRST_ISSUE_ONLY).data as T | undefined;
}

/** The first thing wrong with the value, with the path to it. */
export function problemWith(schema: z.ZodType, value: unknown, root = ''): string | undefined {
  if (z.validate(compiled(schema), value)) return undefined;
  const issue = schema.safeParse(value, FIRST_ISSUE_ONLY).error?.issues[0];
  if (!issue) return undefined;
  const path = issue.path.reduce<string>(
    (at, key) => (typeof key === 'number' ? `${at}[${key}]` : `${at}.${String(key)}`),
    root,
  );
  return `${path.replace(/^\./, '') || 'top level'}: ${issue.message}`;
}
