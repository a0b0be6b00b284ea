// The objects of dynamic resource allocation, for the lab and for the simulator.
import { DEVICES_API } from '../../src/api/devices.ts';
import { GPU_DRIVER } from '../../src/lab/devices.ts';

/** The name of the driver and of the class, wherever a builder is given no other. */
export const GPU = GPU_DRIVER;

/** The simulator's scheduler knows these forms of expression, and no other. */
export const fromDriver = (driver) => `device.driver == '${driver}'`;
export const withMemoryOf = (least) => `device.capacity['${GPU}'].memory.compareTo(quantity('${least}')) >= 0`;
export const withAttribute = (name, text) => `device.attributes['${GPU}'].${name} == '${text}'`;

const typed = (kind, metadata, spec) => ({ apiVersion: DEVICES_API, kind, metadata, spec });
const selectorsOf = (expressions) => expressions.map((expression) => ({ cel: { expression } }));

export const aDeviceClass = ({ name = GPU, selectors = [fromDriver(GPU)] } = {}) =>
  typed('DeviceClass', { name }, { selectors: selectorsOf(selectors) });

/** A whole pool on one node: `count` like devices, or one for each `memory` in a list. A test in the lab gives `addNode` its `devices` instead. */
export function aResourceSlice({ node, count = 1, driver = GPU, productName = 'A100', memory = '80Gi' }) {
  const memories = Array.isArray(memory) ? memory : Array(count).fill(memory);
  const devices = memories.map((value, index) => ({
    name: `gpu-${index}`,
    attributes: { productName: { string: productName }, index: { int: index } },
    capacity: { memory: { value } },
  }));
  const pool = { name: node, generation: 1, resourceSliceCount: 1 };
  return typed('ResourceSlice', { name: `${node}-${driver}` }, { driver, nodeName: node, pool, devices });
}

/** One request for `count` devices of a class that match the `selectors`. Any other option is a field of `spec.devices`. */
function claimSpecOf({ className = GPU, count = 1, selectors, ...fields }) {
  const exactly = { deviceClassName: className, allocationMode: 'ExactCount', count };
  const request = { name: 'gpu', exactly: selectors ? { ...exactly, selectors: selectorsOf(selectors) } : exactly };
  return { devices: { requests: [request], ...fields } };
}

export const aResourceClaim = ({ name, namespace = 'team', ...options }) =>
  typed('ResourceClaim', { name, namespace }, claimSpecOf(options));

export const aClaimTemplate = ({ name, namespace = 'team', ...options }) =>
  typed('ResourceClaimTemplate', { name, namespace }, { spec: claimSpecOf(options) });

/** The fields of a pod's spec by which it uses these claims and templates. The first is known in the pod as `gpu`. */
export const claiming = (...objects) => ({
  resourceClaims: objects.map(({ kind, metadata }, index) => ({
    name: index === 0 ? 'gpu' : `gpu-${index}`,
    [kind === 'ResourceClaim' ? 'resourceClaimName' : 'resourceClaimTemplateName']: metadata.name,
  })),
});
