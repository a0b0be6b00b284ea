import { DeviceClasses, Nodes, ResourceSlices } from '../../../src/kube/kinds.ts';
import { aDeviceClass, aResourceSlice } from '../../support/resource-claims.ts';
import { DEVICES_ANNOTATION } from '../builders.ts';

/** Publishes a node's devices soon after it joins, and withdraws them soon after it has gone. The class comes with the first. */
export function runDeviceDriver({ server, clock, random, rules }) {
  server.on(Nodes, (node, previous) => {
    const { name, annotations } = (node ?? previous).metadata;
    if ((node && previous) || !annotations?.[DEVICES_ANNOTATION] || rules.devicesApi === 'absent') return;
    const slice = aResourceSlice({ node: name, memory: annotations[DEVICES_ANNOTATION].split(',') });
    clock.after(random.between(1, 500), () => {
      const [isWanted, isThere] = [server.get(Nodes, { name }), server.get(ResourceSlices, slice.metadata)];
      if (isThere && !isWanted) server.delete(ResourceSlices, slice.metadata);
      if (isThere || !isWanted) return;
      if (!server.get(DeviceClasses, aDeviceClass().metadata)) server.create(DeviceClasses, aDeviceClass());
      server.create(ResourceSlices, slice);
    });
  });
}
