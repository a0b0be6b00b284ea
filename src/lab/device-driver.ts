import { DEVICES_API, type ResourceSlice } from '../api/devices.ts';
import { sameJson } from '../api/equality.ts';
import type { KubeClient } from '../kube/client.ts';
import { systemClock } from '../kube/clock.ts';
import { ignoring } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { DeviceClasses, Nodes, ResourceSlices } from '../kube/kinds.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import type { Logger } from '../telemetry/logger.ts';
import { GPU_CLASS, sliceNameOf, sliceOf } from './devices.ts';
import { SIMULATED_LABEL } from './kubelet/nodes.ts';

export interface DriverOptions {
  client: KubeClient;
  log: Logger;
  /** How many devices a node has if it does not say. */
  defaultCount: number;
}

/** Publishes the devices of one cluster's simulated nodes, until the signal aborts. */
export async function runDeviceDriver(
  { client, log, defaultCount }: DriverOptions,
  signal: AbortSignal,
): Promise<void> {
  const nodes = new Informer(Nodes, { log, labelSelector: `${SIMULATED_LABEL}=true` });
  const published = new Map<string, ResourceSlice | undefined>();

  async function publish(slice: ResourceSlice): Promise<void> {
    if (!(await client.call({ path: `/apis/${DEVICES_API}` }).catch(ignoring(404))))
      return log.warn(`${slice.spec.nodeName} gets no devices: this cluster does not serve ${DEVICES_API}`);
    // The class comes with the devices, so that a cluster without any is like one where the driver was never installed.
    await client.create(DeviceClasses, GPU_CLASS).catch(ignoring(409));
    await client.apply(ResourceSlices, { ...slice });
  }

  async function reconcile(name: string): Promise<void> {
    const node = nodes.get(name);
    const slice = node && sliceOf(node, defaultCount);
    if (sameJson(slice, published.get(name))) return;
    await (slice ? publish(slice) : client.delete(ResourceSlices, { name: sliceNameOf(name) }));
    published.set(name, slice);
  }

  const queue = new WorkQueue({ clock: systemClock, log, reconcile, concurrency: 8, maxRetryMs: 2000 });
  nodes.changes.on((_, __, name) => queue.add(name));
  await Promise.all([nodes.run(client, signal), queue.run(signal)]);
}
