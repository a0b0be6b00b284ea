import { z } from 'zod';
import { API_VERSION, POLICY_NAME } from '../../api/names.ts';
import { containersOf, type Claim, type Metadata, type Pod, type Ref } from '../../api/objects.ts';
import { podSchema } from '../../api/pod-schema.ts';
import { policySpec, type Policy } from '../../api/policy.ts';
import { dnsLabelOrEmpty } from '../../api/schema-parts.ts';
import { check, valueAt, type Manifest, type Path } from '../manifests.ts';
import { asWritten, claimsOfFirstPod, claimSpec, claimTemplates } from './claims.ts';
import { CONTEXT_KINDS, contextMetadata, quoted, type ContextObject } from './context.ts';
import { asOperatorWouldMake, describePath, templatesIn } from './custom-kinds.ts';
import { jobSchedulingSchema, withGangOfJob } from './scheduling-groups.ts';
import { GENERATED, WORKLOAD_KINDS, type Workload } from './templates.ts';

/** A pod to explain, and the object that it came from. */
export interface Subject {
  kind: string;
  name: string;
  pod: Pod;
  /** Where its template is, in an object of a kind that Spillway does not know. */
  template?: string;
  /** Its file and line, unless it was read from the cluster. */
  source?: string;
  /** It is a Pod that the user is about to create, and not one that a controller makes or that was exported. */
  isByUser?: boolean;
  /** The claims that would be created with it. */
  claims?: Claim[];
  /** How many such pods its workload runs at once. */
  count?: number;
  /** It is a StatefulSet that creates each pod only once the last one is Ready. */
  isOneByOne?: boolean;
}

export interface Input {
  subjects: Subject[];
  /** By namespace. These take the place of the cluster's. */
  policies: Map<string, Policy>;
  context: ContextObject[];
  notes: string[];
}

export interface NamespaceChoice {
  /** The one that the user named, with which every object must agree. */
  given?: string;
  fallback: string;
}

const text = z.string().optional();
const metadataSchema = z.object({ name: text, generateName: text, namespace: dnsLabelOrEmpty.optional() });
const workloadSchema = z.object({
  serviceName: text,
  ordinals: z.object({ start: z.int().optional() }).optional(),
  volumeClaimTemplates: z.array(z.object({ metadata: z.object({ name: z.string() }) })).optional(),
});

const podCount = z.int().min(0).optional();
const scaleSchema = z.object({
  replicas: podCount,
  parallelism: podCount,
  completions: podCount,
  podManagementPolicy: text,
});

// What an API server would have refused, had the pod come through one.
const amounts = z.record(z.string(), z.unknown()).optional();
const action = z.object({ exec: z.object({ command: z.array(z.string()).optional() }).optional() }).optional();
const container = z.object({
  name: z.string(),
  image: text,
  command: z.array(z.string()).optional(),
  args: z.array(z.string()).optional(),
  env: z.array(z.object({ value: text })).optional(),
  startupProbe: action,
  readinessProbe: action,
  livenessProbe: action,
  lifecycle: z.object({ postStart: action, preStop: action }).optional(),
  ports: z.array(z.object({ containerPort: z.int() })).optional(),
  resources: z.strictObject({ requests: amounts, limits: amounts, claims: z.unknown().optional() }).optional(),
});
const writtenSpec = z.object({
  containers: z.array(container).min(1, 'must list at least one container'),
  initContainers: z.array(container).optional(),
  serviceAccountName: text,
  serviceAccount: text,
  hostNetwork: z.boolean().optional(),
});

function identify(manifest: Manifest, { given, fallback }: NamespaceChoice): { name: string; namespace: string } {
  check(manifest, metadataSchema, ['metadata']);
  const { name, generateName, namespace } = metadataSchema.parse(manifest.object.metadata);
  if (!name && !generateName) throw new Error(`${manifest.locate(['metadata'])}: metadata.name: is missing`);
  if (given && namespace && given !== namespace) {
    const where = manifest.locate(['metadata', 'namespace']);
    throw new Error(`${where}: the namespace is ${namespace}, but --namespace says ${given}: leave one of them out`);
  }
  return { name: name || `${generateName}${GENERATED}`, namespace: namespace || given || fallback };
}

function quoteQuantities({ spec }: Pod): void {
  const all = [spec, ...containersOf(spec)].flatMap(({ resources }) => [resources?.requests, resources?.limits]);
  for (const each of [...all, spec.overhead]) if (each) Object.assign(each, quoted(each));
}

/** These fields stand beside the pod template, in every kind that has them. */
function scaleOf(manifest: Manifest, templatePath: string[]): Pick<Subject, 'count' | 'isOneByOne'> {
  if (templatePath.length < 2) return {};
  const path = templatePath.slice(0, -1);
  check(manifest, scaleSchema, path);
  const scale = scaleSchema.parse(valueAt(manifest.object, path));
  const { replicas, parallelism = 1, completions = Infinity, podManagementPolicy } = scale;
  const isOneByOne = manifest.kind === 'StatefulSet' && podManagementPolicy !== 'Parallel';
  return { count: replicas ?? Math.min(parallelism, completions), isOneByOne };
}

/** The pod that the template describes, with nothing that its controller would add. */
function podIn(manifest: Manifest, ref: Required<Ref>, specPath: Path, metadataPath: Path | undefined) {
  if (metadataPath) check(manifest, podSchema.shape.metadata.optional(), metadataPath);
  for (const schema of [podSchema.shape.spec, writtenSpec]) check(manifest, schema, specPath);
  const spec = valueAt(manifest.object, specPath) as Pod['spec'];
  const metadata = metadataPath && (valueAt(manifest.object, metadataPath) as Metadata | undefined);
  const { labels, annotations, ownerReferences, uid } = metadata ?? {};
  const template: Pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { ...ref, uid: GENERATED, labels, annotations, ownerReferences },
    // In a pod saved from a cluster, the node is the scheduler's choice and not the author's.
    spec: uid ? { ...spec, nodeName: undefined } : spec,
  };
  quoteQuantities(template);
  return { template, isExported: !!uid };
}

function inGangOfJob(pod: Pod, manifest: Manifest, name: string, specPath: string[]): Pod {
  check(manifest, jobSchedulingSchema, specPath);
  return withGangOfJob(pod, name, jobSchedulingSchema.parse(valueAt(manifest.object, specPath)));
}

function subjectOf(manifest: Manifest, namespaces: NamespaceChoice): Subject | undefined {
  const { kind, apiVersion, object } = manifest;
  const known = WORKLOAD_KINDS.get(kind);
  // A kind of the same name in a custom group is something else.
  if (!known || apiVersion.includes('.')) return undefined;
  if (apiVersion !== known.apiVersion)
    throw new Error(`${manifest.locate(['apiVersion'])}: a ${kind} needs apiVersion ${known.apiVersion}`);
  const { name, namespace } = identify(manifest, namespaces);
  if (kind === 'StatefulSet') for (const schema of [workloadSchema, claimTemplates]) check(manifest, schema, ['spec']);
  const { template, isExported } = podIn(
    manifest,
    { name, namespace },
    [...known.path, 'spec'],
    [...known.path, 'metadata'],
  );
  const workload = { spec: object.spec, metadata: { name } } as Workload;
  const pod = known.stamp(template, workload);
  return {
    kind,
    name,
    pod: kind.endsWith('Job') ? inGangOfJob(pod, manifest, name, known.path.slice(0, -1)) : pod,
    source: manifest.locate(),
    isByUser: kind === 'Pod' && !isExported,
    claims: kind === 'StatefulSet' ? claimsOfFirstPod(workload, namespace) : [],
    ...scaleOf(manifest, known.path),
  };
}

function customSubjectsOf(manifest: Manifest, namespaces: NamespaceChoice): Subject[] {
  return templatesIn(manifest).map(({ specPath, metadataPath, count }, index) => {
    const ref = identify(manifest, namespaces);
    // Some operators, such as Knative's, name the containers themselves.
    const { containers } = valueAt(manifest.object, specPath) as Pod['spec'];
    for (const [at, each] of containers.entries()) each.name ??= `container-${at}`;
    const { template } = podIn(manifest, ref, specPath, metadataPath);
    return {
      kind: manifest.kind,
      name: ref.name,
      template: describePath(metadataPath ? specPath.slice(0, -1) : specPath),
      pod: asOperatorWouldMake(template, manifest, ref.name, index),
      source: manifest.locate(specPath),
      claims: [],
      count,
    };
  });
}

function contextOf(manifest: Manifest, { given, fallback }: NamespaceChoice): ContextObject | undefined {
  const of = CONTEXT_KINDS.find(({ kind }) => kind.kind === manifest.kind && kind.apiVersion === manifest.apiVersion);
  if (!of) return undefined;
  // Such an object may well be in another namespace than the workloads are.
  const { name, namespace } = identify(manifest, { fallback: given ?? fallback });
  check(manifest, contextMetadata, ['metadata']);
  check(manifest, of.schema);
  const metadata = {
    ...contextMetadata.parse(manifest.object.metadata),
    name,
    namespace: of.isClusterScoped ? undefined : namespace,
  };
  return { of, object: { ...manifest.object, metadata } };
}

function policyOf(manifest: Manifest, namespaces: NamespaceChoice): Policy {
  const metadata = identify(manifest, namespaces);
  if (metadata.name !== POLICY_NAME)
    throw new Error(`${manifest.locate(['metadata', 'name'])}: a NamespaceOffloading must be named "${POLICY_NAME}"`);
  check(manifest, policySpec.strict().optional(), ['spec']);
  return { metadata, spec: policySpec.parse(manifest.object.spec ?? {}) };
}

/** Sorts a file's objects into pods to explain, objects to assume, and the rest. */
export function inputOf(manifests: Manifest[], origin: string, namespaces: NamespaceChoice): Input {
  const input: Input = { subjects: [], policies: new Map(), context: [], notes: [] };
  const claims: Claim[] = [];
  for (const manifest of manifests) {
    const subject = subjectOf(manifest, namespaces);
    const context = contextOf(manifest, namespaces);
    if (subject) {
      input.subjects.push(subject);
    } else if (context) {
      input.context.push(context);
    } else if (manifest.kind === 'NamespaceOffloading' && manifest.apiVersion === API_VERSION) {
      const policy = policyOf(manifest, namespaces);
      const namespace = policy.metadata.namespace ?? namespaces.fallback;
      input.policies.set(namespace, policy);
      input.notes.push(`${manifest.locate()}: using this NamespaceOffloading for the namespace ${namespace}`);
    } else if (manifest.kind === 'PersistentVolumeClaim' && manifest.apiVersion === 'v1') {
      check(manifest, claimSpec, ['spec']);
      claims.push(asWritten(identify(manifest, namespaces), manifest.object.spec));
    } else {
      const found = customSubjectsOf(manifest, namespaces);
      input.subjects.push(...found);
      input.notes.push(noteOnUnknown(manifest, found.length));
    }
  }
  for (const subject of input.subjects) subject.claims?.push(...claims);
  if (input.subjects.length > 0) return input;
  const found = [...new Set(manifests.map(({ kind }) => kind))].join(', ');
  throw new Error(
    `${origin} ${found ? `holds only ${found}` : 'is empty'}: give one of ${[...WORKLOAD_KINDS.keys()].join(', ')}, or another kind that holds a pod template`,
  );
}

function noteOnUnknown({ kind, apiVersion, object, locate }: Manifest, templates: number): string {
  const name = valueAt(object, ['metadata', 'name']);
  const what = `${typeof name === 'string' ? `${kind} ${name}` : kind} (${apiVersion})`;
  const known = CONTEXT_KINDS.find((each) => each.kind.kind === kind)?.kind.apiVersion;
  if (templates === 0)
    return `${locate()}: skipped ${what}${known ? `, since Spillway reads it only as ${known}` : ''}`;
  const found = templates === 1 ? 'the pod template' : `the ${templates} pod templates`;
  return `${locate()}: Spillway does not know the kind of ${what}, and judges ${found} inside it. Its operator may add Services, variables and labels that change the verdict`;
}
