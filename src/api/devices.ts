// The kinds of dynamic resource allocation, in resource.k8s.io/v1. Only the fields that Spillway understands are listed.
import type { KubeObject, NodeSelectorTerm } from './objects.ts';

export const DEVICES_API = 'resource.k8s.io/v1';
const RESOURCE_SUFFIX = '.deviceclass.resource.k8s.io/devices';

/** The name under which a ResourceQuota, a budget and a price count the devices of a class. */
export const deviceResourceOf = (className: string): string => className + RESOURCE_SUFFIX;

export const classOfResource = (resource: string): string => resource.slice(0, -RESOURCE_SUFFIX.length);

export interface DeviceSelector {
  cel?: { expression: string };
}

export type DeviceClass = KubeObject & { spec?: { selectors?: DeviceSelector[] } };

/** Exactly one of these is set. */
export interface DeviceAttribute {
  int?: number;
  bool?: boolean;
  string?: string;
  version?: string;
}

/** What a selector sees of a device. A name without a domain is in the driver's. */
export interface DeviceProperties {
  driver: string;
  attributes?: Record<string, DeviceAttribute>;
  capacity?: Record<string, { value: string | number }>;
}

export interface NodeSelector {
  nodeSelectorTerms: NodeSelectorTerm[];
}

export type ResourceSlice = KubeObject & {
  spec: {
    driver: string;
    pool: { name: string; generation: number; resourceSliceCount: number };
    nodeName?: string;
    nodeSelector?: NodeSelector;
    allNodes?: boolean;
    devices?: ({ name: string } & Omit<DeviceProperties, 'driver'>)[];
  };
};

export interface ExactRequest {
  deviceClassName: string;
  selectors?: DeviceSelector[];
  allocationMode?: string;
  count?: number;
  adminAccess?: boolean;
}

export interface DeviceRequest {
  name: string;
  exactly?: ExactRequest;
  firstAvailable?: (ExactRequest & { name: string })[];
}

export interface ResourceClaimSpec {
  devices?: {
    requests?: DeviceRequest[];
    constraints?: { requests?: string[]; matchAttribute?: string }[];
    config?: { requests?: string[]; opaque?: { driver: string; parameters: unknown } }[];
  };
}

export interface AllocatedDevice {
  /** The name of the request, or `request/alternative`. */
  request: string;
  driver: string;
  pool: string;
  device: string;
  adminAccess?: boolean;
}

export type ResourceClaim = KubeObject & {
  spec: ResourceClaimSpec;
  status?: {
    allocation?: { devices?: { results?: AllocatedDevice[] }; nodeSelector?: NodeSelector };
    reservedFor?: { resource: string; name: string; uid: string }[];
  };
};

export type ResourceClaimTemplate = KubeObject & { spec: { spec: ResourceClaimSpec } };

/** The first field that is in use, and is not among the known ones. */
export function unknownFieldOf(object: object, known: string[]): string | undefined {
  const isUnused = (value: unknown) => value === undefined || value === null || value === false || isEmptyList(value);
  return Object.entries(object).find(([field, value]) => !known.includes(field) && !isUnused(value))?.[0];
}

const isEmptyList = (value: unknown): boolean => Array.isArray(value) && value.length === 0;
