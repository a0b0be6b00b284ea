// The fields that change what a pod does, and that a supported Kubernetes may drop without a word.
import { containersOf, type Container, type PodSpec } from '../api/objects.ts';
import { unfamiliarFieldsOf } from './familiar-fields.ts';

export interface RecentField {
  path: string;
  /**
   * The first minor version that keeps it by default or, if none does yet, that knows it at all. It is 0 for a field
   * that Spillway has never heard of.
   */
  since: number;
}

type KnownField = RecentField & { isSet(spec: PodSpec, containers: Container[]): unknown };

export const hasBindMountOptions = ({ volumeMounts }: Container): boolean =>
  !!volumeMounts?.some((mount) => (mount as { bindMountOptions?: string[] }).bindMountOptions?.length);

const inContainers = (path: string, since: number, isSet: (container: Container) => unknown): KnownField => ({
  path: `a container's ${path}`,
  since,
  isSet: (_, containers) => containers.some(isSet),
});

const RECENT_FIELDS: KnownField[] = [
  inContainers('volumeMounts.recursiveReadOnly', 31, ({ volumeMounts }) =>
    volumeMounts?.some(({ recursiveReadOnly = 'Disabled' }) => recursiveReadOnly !== 'Disabled'),
  ),
  { path: 'spec.volumes.image', since: 31, isSet: ({ volumes }) => volumes?.some(({ image }) => image) },
  { path: 'spec.hostUsers', since: 33, isSet: ({ hostUsers }) => hostUsers === false },
  {
    path: 'spec.securityContext.supplementalGroupsPolicy',
    since: 33,
    isSet: ({ securityContext }) => securityContext?.supplementalGroupsPolicy === 'Strict',
  },
  {
    path: 'spec.securityContext.seLinuxChangePolicy',
    since: 33,
    isSet: ({ securityContext }) => securityContext?.seLinuxChangePolicy,
  },
  inContainers('securityContext.procMount', 33, ({ securityContext }) => securityContext?.procMount === 'Unmasked'),
  inContainers('lifecycle.stopSignal', 33, ({ lifecycle }) => lifecycle?.stopSignal),
  inContainers('sleep action of 0 seconds', 33, ({ lifecycle }) =>
    [lifecycle?.preStop, lifecycle?.postStart].some((hook) => hook?.sleep?.seconds === 0),
  ),
  { path: 'spec.resources', since: 34, isSet: ({ resources }) => resources?.requests ?? resources?.limits },
  { path: 'spec.hostnameOverride', since: 34, isSet: ({ hostnameOverride }) => hostnameOverride },
  {
    path: "a container's own restartPolicy or restartPolicyRules",
    since: 34,
    isSet: (spec, containers) =>
      spec.containers.some(({ restartPolicy }) => restartPolicy) ||
      containers.some(
        ({ restartPolicy = 'Always', restartPolicyRules }) => restartPolicyRules ?? restartPolicy !== 'Always',
      ),
  },
  inContainers('env.valueFrom.fileKeyRef', 34, ({ env }) => env?.some(({ valueFrom }) => valueFrom?.fileKeyRef)),
  {
    path: 'a toleration with the operator Gt or Lt',
    since: 35,
    isSet: ({ tolerations }) => tolerations?.some(({ operator }) => operator === 'Gt' || operator === 'Lt'),
  },
  inContainers('volumeMounts.bindMountOptions', 37, hasBindMountOptions),
  {
    path: 'spec.volumes.emptyDir.mode',
    since: 37,
    isSet: ({ volumes }) => volumes?.some(({ emptyDir }) => (emptyDir as { mode?: number })?.mode !== undefined),
  },
];

export function recentFieldsOf(spec: PodSpec): RecentField[] {
  const containers = containersOf(spec);
  return [
    ...RECENT_FIELDS.filter((field) => field.isSet(spec, containers)),
    ...unfamiliarFieldsOf(spec).map((path) => ({ path, since: 0 })),
  ];
}

export const hasRecentFields = (spec: PodSpec): boolean => recentFieldsOf(spec).length > 0;

export const describeDropped = (field: string): string =>
  `the remote would drop ${field}: remove that from the pod, or have the remote upgraded or its feature gate turned on`;

/** Values that change nothing are left out of a copy, since a remote that has never heard of their fields would refuse it. */
export function withoutRecentDefaults(spec: PodSpec): PodSpec {
  const { securityContext, resources } = spec;
  return {
    ...spec,
    ...(resources && Object.keys(resources).length === 0 && { resources: undefined }),
    ...(securityContext?.supplementalGroupsPolicy === 'Merge' && {
      securityContext: { ...securityContext, supplementalGroupsPolicy: undefined },
    }),
  };
}

export const minorOf = (version: string): number => Number(/^v?1\.(\d+)/.exec(version)?.[1]);
