// The objects of a file that are no workloads, but bear on where its pods may go. They take the place of home's namesakes.
import { z } from 'zod';
import type { ResourceClaim } from '../../api/devices.ts';
import {
  keyOf,
  namespaceOf,
  timestamp,
  type ConfigMap,
  type KubeObject,
  type Labels,
  type RuntimeClass,
  type Service,
} from '../../api/objects.ts';
import { quantities, toleration } from '../../api/pod-schema.ts';
import type { Policy } from '../../api/policy.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { GROUP_KINDS } from '../../cache/scheduling-groups.ts';
import type { Informer } from '../../kube/informer.ts';
import * as kinds from '../../kube/kinds.ts';
import { NAMESPACE_NAME_LABEL } from '../../translation/cluster-dns.ts';
import { resourceClaimSpec } from './devices.ts';
import { groupedWorkloadSchema, podGroupSchema } from './scheduling-groups.ts';

const texts = z.record(z.string(), z.string()).optional();
const selector = z
  .object({
    matchLabels: texts,
    matchExpressions: z
      .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
      .optional(),
  })
  .optional();
const ipBlock = z.object({ cidr: z.string(), except: z.array(z.string()).optional() }).optional();
const peers = z.array(z.object({ podSelector: selector, namespaceSelector: selector, ipBlock })).optional();
const rules = z.array(z.object({ from: peers, to: peers, ports: z.array(z.object({})).optional() })).optional();
const binding = z.object({
  roleRef: z.object({ name: z.string() }),
  subjects: z.array(z.object({ kind: z.string(), name: z.string(), namespace: z.string().optional() })).optional(),
});

export interface ContextKind {
  kind: kinds.Kind;
  isClusterScoped?: boolean;
  /** The fields that Spillway reads. */
  schema: z.ZodType;
  /** A kind without this is not cached, and is looked up among the file's objects when a pod arrives. */
  assume?(home: HomeCache, object: KubeObject): void;
}

const storing =
  <T extends KubeObject, Kept>(informerOf: (home: HomeCache) => Informer<T, Kept>): ContextKind['assume'] =>
  (home, object) =>
    informerOf(home).keepAgain(keyOf(object.metadata), object as T);

/** `kubectl apply` leaves a Service its address. */
function assumeService({ services }: HomeCache, { metadata, spec }: Service): void {
  const { clusterIP, clusterIPs } = services.get(keyOf(metadata))?.spec ?? {};
  services.keepAgain(keyOf(metadata), { metadata, spec: spec?.clusterIP ? spec : { ...spec, clusterIP, clusterIPs } });
}

function assumeNamespace({ namespaces }: HomeCache, { metadata: { name, labels, annotations } }: KubeObject): void {
  const present = namespaces.get(name)?.metadata;
  const metadata = {
    name,
    labels: { ...present?.labels, ...labels, [NAMESPACE_NAME_LABEL]: name },
    annotations: { ...present?.annotations, ...annotations },
  };
  namespaces.keepAgain(name, { metadata });
}

function assumeSecret(
  { evidence }: HomeCache,
  { metadata, data, stringData = {} }: ConfigMap & { stringData?: Labels },
): void {
  const encoded = Object.entries(stringData).map(
    ([key, value]) => [key, Buffer.from(value).toString('base64')] as const,
  );
  evidence.variables.note('Secret', { metadata, data: { ...data, ...Object.fromEntries(encoded) } });
}

/** The API server stores `cpu: 2` as "2". */
export const quoted = (amounts: Labels | undefined): Labels =>
  Object.fromEntries(Object.entries(amounts ?? {}).map(([resource, amount]) => [resource, String(amount).trim()]));

function assumeRuntimeClass({ runtimeClasses }: HomeCache, object: KubeObject): void {
  const { overhead, ...rest } = object as RuntimeClass;
  runtimeClasses.keepAgain(object.metadata.name, {
    ...rest,
    overhead: overhead && { podFixed: quoted(overhead.podFixed) },
  });
}

/** A claim's spec cannot change, so one that exists stays as it is, with its allocation. */
function assumeResourceClaim({ devices: { claims } }: HomeCache, object: KubeObject): void {
  const { metadata, spec } = object as ResourceClaim;
  if (!claims.get(keyOf(metadata))) claims.keepAgain(keyOf(metadata), { metadata, spec });
}

/** They are assumed in this order, since what is kept of a Secret depends on which Services there are. */
export const CONTEXT_KINDS: ContextKind[] = [
  { kind: kinds.Namespaces, isClusterScoped: true, schema: z.unknown(), assume: assumeNamespace },
  {
    kind: kinds.Services,
    schema: z.object({
      spec: z
        .object({
          selector: texts,
          clusterIP: z.string().optional(),
          clusterIPs: z.array(z.string()).optional(),
          externalName: z.string().optional(),
        })
        .optional(),
    }),
    assume: assumeService,
  },
  {
    kind: kinds.ServiceAccounts,
    schema: z.object({
      automountServiceAccountToken: z.boolean().optional(),
      imagePullSecrets: z.array(z.object({ name: z.string().optional() })).optional(),
    }),
    assume: storing((home) => home.evidence.accounts),
  },
  { kind: kinds.RoleBindings, schema: binding, assume: storing((home) => home.evidence.bindings.roleBindings) },
  {
    kind: kinds.ClusterRoleBindings,
    isClusterScoped: true,
    schema: binding,
    assume: storing((home) => home.evidence.bindings.clusterRoleBindings),
  },
  {
    kind: kinds.NetworkPolicies,
    schema: z.object({
      spec: z
        .object({ podSelector: selector, policyTypes: z.array(z.string()).optional(), ingress: rules, egress: rules })
        .optional(),
    }),
    assume: storing((home) => home.evidence.networkPolicies),
  },
  {
    kind: kinds.ConfigMaps,
    schema: z.object({ data: texts }),
    assume: (home, object) => home.evidence.variables.note('ConfigMap', object),
  },
  { kind: kinds.Secrets, schema: z.object({ data: texts, stringData: texts }), assume: assumeSecret },
  {
    kind: kinds.RuntimeClasses,
    isClusterScoped: true,
    schema: z.object({
      handler: z.string(),
      overhead: z.object({ podFixed: quantities }).optional(),
      scheduling: z.object({ nodeSelector: texts, tolerations: z.array(toleration).optional() }).optional(),
    }),
    assume: assumeRuntimeClass,
  },
  {
    kind: kinds.ResourceClaimTemplates,
    schema: z.object({ spec: z.object({ spec: resourceClaimSpec }) }),
    assume: storing((home) => home.devices.templates),
  },
  { kind: kinds.ResourceClaims, schema: z.object({ spec: resourceClaimSpec }), assume: assumeResourceClaim },
  ...GROUP_KINDS.map((kind) => ({
    kind,
    schema: kind.kind === 'PodGroup' ? podGroupSchema : groupedWorkloadSchema,
    assume: (home: HomeCache, object: KubeObject) => home.schedulingGroups.suppose(kind, object),
  })),
  {
    kind: kinds.PriorityClasses,
    isClusterScoped: true,
    schema: z.object({ value: z.int(), preemptionPolicy: z.string().optional() }),
  },
  {
    kind: kinds.LimitRanges,
    schema: z.object({
      spec: z.object({
        limits: z.array(
          z.object({
            type: z.string(),
            default: quantities,
            defaultRequest: quantities,
            max: quantities,
            min: quantities,
          }),
        ),
      }),
    }),
  },
];

export const contextMetadata = z.object({ labels: texts, annotations: texts });

export interface ContextObject {
  of: ContextKind;
  object: KubeObject;
}

export function assumeContext(home: HomeCache, context: ContextObject[]): void {
  for (const kind of CONTEXT_KINDS) for (const { of, object } of context) if (of === kind) kind.assume?.(home, object);
}

export const objectsOf = <T extends KubeObject>(
  context: ContextObject[],
  kind: kinds.Kind<T>,
  namespace?: string,
): T[] =>
  context.flatMap(({ of, object }) =>
    of.kind === kind && object.metadata.namespace === namespace ? [object as T] : [],
  );

/** A policy that is changed keeps its age, which decides who gets a remote that has one namespace. */
export function assumePolicy(home: HomeCache, { metadata, spec }: Policy): void {
  const present = home.policyOf(namespaceOf({ metadata }));
  const creationTimestamp = timestamp(Date.now());
  home.policies.keepAgain(keyOf(metadata), { metadata: present?.metadata ?? { ...metadata, creationTimestamp }, spec });
}
