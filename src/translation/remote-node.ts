// What a home pod's annotations say of the hardware that its copy runs on.
import { classOfResource, deviceResourceOf } from '../api/devices.ts';
import { pickKeys } from '../api/equality.ts';
import { REMOTE_DEVICES_ANNOTATION, REMOTE_NODE_ANNOTATION } from '../api/names.ts';
import type { Pod } from '../api/objects.ts';
import type { Resources } from '../matching/requests.ts';

/** A pod that was exported and created again carries its forerunner's value, so one without a value loses the key. */
function withAnnotation(pod: Pod, name: string, value: string | undefined): Pod {
  const { annotations } = pod.metadata;
  if (annotations?.[name] === value) return pod;
  const others = pickKeys(annotations, (key) => key !== name);
  return { ...pod, metadata: { ...pod.metadata, annotations: { ...others, ...(value && { [name]: value }) } } };
}

/** The home pod with the name of its copy's real node. It is the same object if it has that already. */
export const withRemoteNode = (pod: Pod, copy: Pod | undefined): Pod =>
  copy ? withAnnotation(pod, REMOTE_NODE_ANNOTATION, copy.spec.nodeName) : pod;

/** The home pod with the devices that its copy has been allocated, if those are known. */
export function withRemoteDevices(pod: Pod, devices: Resources | undefined): Pod {
  const counts = [...(devices ?? [])].map(([resource, count]) => `${classOfResource(resource)}=${count}`);
  return devices ? withAnnotation(pod, REMOTE_DEVICES_ANNOTATION, counts.sort().join() || undefined) : pod;
}

export function remoteDevicesOf({ metadata }: Pod): Resources {
  const entries = metadata.annotations?.[REMOTE_DEVICES_ANNOTATION]?.split(',') ?? [];
  const parsed = entries.map((entry) => /^([^=]+)=(\d{1,4})$/.exec(entry)).filter((match) => match !== null);
  return new Map(parsed.map(([, name = '', count = '']) => [deviceResourceOf(name), BigInt(count)]));
}
