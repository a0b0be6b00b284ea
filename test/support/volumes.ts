// Manifests of claims and classes, and of the pods that mount them. The helpers that need a lab are in claims.ts.
import { aPod } from './builders.ts';

export const DEFAULT_CLASS = { 'storageclass.kubernetes.io/is-default-class': 'true' };

export const claimSpec = ({ size = '1Gi', ...spec } = {}) => ({
  storageClassName: 'spillway',
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage: size } },
  ...spec,
});

/** The options of a pod that mounts these claims. */
export const mounting = (...claims) => ({
  volumes: claims.map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } })),
});

export const withScratch = (spec = {}) => ({
  volumes: [{ name: 'scratch', ephemeral: { volumeClaimTemplate: { spec: claimSpec(spec) } } }],
});

/** A class for home, whose claims are made in that class of a remote. */
export const aHomeClass = (name, storageClassName?, more = {}) => ({
  metadata: { name },
  provisioner: 'spillway.dev/remote',
  volumeBindingMode: 'WaitForFirstConsumer',
  allowVolumeExpansion: true,
  reclaimPolicy: 'Delete',
  parameters: storageClassName && { storageClassName },
  ...more,
});

export function aStatefulSet(ref, podOptions, spec = {}) {
  const labels = { app: ref.name };
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: ref,
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: aPod(podOptions).spec },
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claimSpec(spec) }],
    },
  };
}
