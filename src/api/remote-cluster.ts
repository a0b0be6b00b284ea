import { z } from 'zod';
import type { KubeObject } from './objects.ts';
import { conditions, dnsName, labelSelector } from './schema-parts.ts';

export const remoteClusterSpec = z.object({
  kubeconfigSecretRef: z
    .object({
      name: dnsName.describe("The Secret's name."),
      key: z.string().min(1).default('kubeconfig').describe('The key that holds the kubeconfig.'),
    })
    .describe("The Secret, in Spillway's namespace, that holds the credential for this cluster."),
  namespaceSelector: labelSelector.optional().describe('The home namespaces that may use this cluster. Default: all.'),
  podSecurity: z
    .enum(['Baseline', 'Privileged'])
    .default('Baseline')
    .describe('The Pod Security Standard that a pod must meet to be sent here.'),
});

export const remoteClusterStatus = z.object({
  clusterId: z.string().optional().describe('The identity of the cluster that the credential first led to.'),
  conditions: conditions
    .optional()
    .describe('Ready is False with the reason Unreachable, Unauthorized or WrongCluster.'),
});

export type RemoteClusterSpec = z.infer<typeof remoteClusterSpec>;
export type RemoteClusterStatus = z.infer<typeof remoteClusterStatus>;

export interface RemoteCluster extends KubeObject {
  spec: RemoteClusterSpec;
  status?: RemoteClusterStatus;
}
