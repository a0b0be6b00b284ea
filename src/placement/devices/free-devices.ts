import { perObject } from '../../api/memo.ts';
import type { DeviceClass } from '../../api/devices.ts';
import type { ClassOfDevices, RemoteCluster } from '../../api/remote-cluster.ts';
import type { Inventory } from '../inventory/inventory.ts';
import { lentNodes } from '../room.ts';
import { DemandError, filterOfClass } from './demand.ts';

/** A status lists no more classes than this. */
const MOST_CLASSES = 64;

const filterOf = perObject((deviceClass: DeviceClass) => {
  try {
    return filterOfClass(deviceClass);
  } catch (error) {
    if (error instanceof DemandError) return () => false;
    throw error;
  }
});

/** The devices of each class on the nodes that Spillway may use. Tainted nodes count, since those with GPUs mostly are. */
export function devicesByClass(inventory: Inventory, cluster: RemoteCluster): ClassOfDevices[] {
  const { devices } = inventory;
  if (devices.classes.size === 0) return [];
  devices.settle();
  const nodes = lentNodes(inventory, cluster).filter(({ cordoned }) => !cordoned);
  const usable = [...new Set(nodes.flatMap((node) => devices.pools.on(node).devices))].filter(
    ({ unsupported }) => !unsupported,
  );
  const classes = [...devices.classes].sort(([first], [second]) => (first < second ? -1 : 1)).slice(0, MOST_CLASSES);
  return classes.map(([name, deviceClass]) => {
    const ofClass = usable.filter(({ properties }) => filterOf(deviceClass)(properties) === true);
    return { name, free: ofClass.filter(devices.isFree).length, total: ofClass.length };
  });
}
