import { RELAY_PORTS_ANNOTATION } from '../api/names.ts';
import type { Service } from '../api/objects.ts';
import { mirrorOf } from './mirrored.ts';
import type { RelayedService } from './open-services.ts';
import { formatPortMap, parsePortMap, type PortMap } from './port-maps.ts';
import { relayLabelsOf, type RelayPlace } from './relay.ts';
import { localCopy } from './services.ts';

export const relayPortsOf = (remote: Service | undefined): PortMap =>
  parsePortMap(remote?.metadata.annotations?.[RELAY_PORTS_ANNOTATION]);

/**
 * The remote Service that leads to the relay or, while it has ready copies there, to those. It keeps its address and its
 * ports of the relay either way, so that no call is lost when it changes over.
 */
export function relayedCopy(
  { service, name, ports }: RelayedService,
  relayPorts: PortMap,
  place: RelayPlace,
  isServedThere: boolean,
): Service {
  const spec = {
    selector: relayLabelsOf(place),
    ports: ports.map(({ name, port }) => ({ name, port, targetPort: relayPorts.get(port) })),
  };
  const source = { metadata: { name, namespace: place.homeNamespace } };
  const content = { spec: isServedThere ? localCopy(service, place).spec : spec };
  const text = formatPortMap(relayPorts);
  const { metadata } = mirrorOf(source, place, { ...content, text });
  return {
    metadata: { ...metadata, annotations: { ...metadata.annotations, [RELAY_PORTS_ANNOTATION]: text } },
    ...content,
  };
}
