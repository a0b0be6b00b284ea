import { z } from 'zod';
import {
  CLUSTER_POLICY_KIND,
  clusterPolicySpec,
  clusterPolicyStatus,
  MAX_CLUSTER_POLICY_NAME,
} from '../src/api/cluster-policy.ts';
import { GROUP, POLICY_NAME, VERSION } from '../src/api/names.ts';
import { policySpec, policyStatus } from '../src/api/policy.ts';
import { remoteClusterSpec, remoteClusterStatus } from '../src/api/remote-cluster.ts';
import { remoteName, rules } from '../src/api/schema-parts.ts';

export interface Schema {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: string[];
  required?: string[];
  properties?: Record<string, Schema>;
  items?: Schema;
  [keyword: string]: unknown;
}

/** The API server takes structural schemas only, in which a union is one of its two extensions. */
function structural(schema: z.ZodType): Schema {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema: node }) => {
      if (node['x-kubernetes-preserve-unknown-fields']) {
        delete node.anyOf;
        delete node.additionalProperties;
      }
      if (node['x-kubernetes-int-or-string']) {
        node.pattern = node.anyOf?.find((option) => option.pattern)?.pattern;
        node.anyOf = [{ type: 'integer' }, { type: 'string' }];
      }
      if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
      if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
    },
  }) as Schema;
}

const column = (name: string, jsonPath: string, type = 'string', priority?: number) => ({
  name,
  type,
  jsonPath,
  priority,
});
const ready = (field: string) => `.status.conditions[?(@.type=="Ready")].${field}`;
const commonColumns = [
  column('Pods', '.status.usage.pods'),
  column('CPU', '.status.usage.cpu'),
  column('Ready', ready('status')),
  column('Reason', ready('reason')),
  column('Message', ready('message'), 'string', 1),
  column('Age', '.metadata.creationTimestamp', 'date'),
];

function definition(kind: string, scope: string, shortName: string, columns: object[], schema: Schema) {
  const singular = kind.toLowerCase();
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${singular}s.${GROUP}` },
    spec: {
      group: GROUP,
      scope,
      names: {
        kind,
        listKind: `${kind}List`,
        singular,
        plural: `${singular}s`,
        shortNames: [shortName],
        categories: ['spillway'],
      },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [...columns, ...commonColumns],
          schema: { openAPIV3Schema: schema },
        },
      ],
    },
  };
}

const envelope = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } };
const status = (schema: z.ZodType) => ({ ...structural(schema), description: 'What Spillway observes.' });

export const crds = [
  definition('RemoteCluster', 'Cluster', 'remote', [column('ID', '.status.clusterId', 'string', 1)], {
    type: 'object',
    description: 'A cluster that may run pods of this one. Its labels are the cluster labels that policies select on.',
    required: ['spec'],
    properties: {
      ...envelope,
      spec: { ...structural(remoteClusterSpec), description: 'How to reach the cluster, and what may run there.' },
      status: status(remoteClusterStatus),
    },
    ...rules({
      rule: `size(self.metadata.name) <= ${remoteName.maxLength}`,
      message: `the name must be at most ${remoteName.maxLength} characters, as it becomes part of a label value`,
    }),
  }),
  definition(
    'NamespaceOffloading',
    'Namespaced',
    'nso',
    [column('Strategy', '.spec.podOffloadingStrategy'), column('Remote namespace', '.status.remoteNamespaceName')],
    {
      type: 'object',
      description: "The policy that lets a namespace's pods run in other clusters.",
      properties: {
        ...envelope,
        spec: {
          ...structural(policySpec),
          description: 'Which pods may leave, and for where.',
          default: policySpec.parse({}),
        },
        status: status(policyStatus),
      },
      ...rules({
        rule: `self.metadata.name == '${POLICY_NAME}'`,
        message: `the policy must be named "${POLICY_NAME}"`,
      }),
    },
  ),
  definition(
    CLUSTER_POLICY_KIND,
    'Cluster',
    'cso',
    [column('Strategy', '.spec.policy.podOffloadingStrategy'), column('Namespaces', '.status.namespaces', 'integer')],
    {
      type: 'object',
      description: 'One policy for all the namespaces that it selects, which form one team.',
      required: ['spec'],
      properties: {
        ...envelope,
        spec: { ...structural(clusterPolicySpec), description: 'Which namespaces get which policy.' },
        status: status(clusterPolicyStatus),
      },
      ...rules({
        rule: `size(self.metadata.name) <= ${MAX_CLUSTER_POLICY_NAME}`,
        message: `the name must be at most ${MAX_CLUSTER_POLICY_NAME} characters`,
      }),
    },
  ),
];
