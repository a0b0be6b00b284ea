// The Services that a home namespace has on a remote with a tunnel.
import { isFinished, isHealthy, namespaceOf, type Pod, type Service } from '../../api/objects.ts';
import { isLive } from '../../cache/relays.ts';
import type { Clock } from '../../kube/clock.ts';
import { strandedLabelOf } from '../../translation/copy-metadata.ts';
import {
  drawsOn,
  MOST_RELAYED_SERVICES,
  openingsOn,
  openServices,
  relayedServicesOf,
  type Openings,
  type RelayedService,
} from '../../translation/open-services.ts';
import { PortCircle, type PortMap } from '../../translation/port-maps.ts';
import type { RelayPlace } from '../../translation/relay.ts';
import { relayedCopy, relayPortsOf } from '../../translation/relayed-services.ts';
import { isAlias, isHeadless, localCopy, selectsPod } from '../../translation/services.ts';
import { hasApiToken } from '../../translation/tokens.ts';
import { flatMapInSlices } from '../mirroring.ts';
import { placeOf, placesInUse, type PlaceParts } from '../tunnels/places.ts';

type TunnelParts = PlaceParts & { clock: Clock };

export interface TunnelServices {
  copies: Service[];
  /** The Service at home that each copy stands for, by the copy's name. */
  sources: Map<string, Service>;
  /** The names of those that a limit has left out. */
  leftOut: string[];
}

function openingsFor({ home, remote }: TunnelParts, homeNamespace: string): Openings {
  const hasToken = home.podsOn(remote.name, homeNamespace).some((pod) => !isFinished(pod) && hasApiToken(pod));
  return openingsOn(remote.cluster, homeNamespace, home.policyOf(homeNamespace)?.spec, hasToken);
}

/** Each Service keeps the ports of the relay that it has, which its copy records. */
function portAssigner(
  { remote: { cache } }: TunnelParts,
  { namespace }: RelayPlace,
): (target: RelayedService) => PortMap | undefined {
  const taken = new Set(cache.services.inNamespace(namespace).flatMap((each) => [...relayPortsOf(each).values()]));
  const circle = new PortCircle();
  return ({ name, ports }) => {
    const earlier = relayPortsOf(cache.services.get(`${namespace}/${name}`));
    const pairs = ports.map(
      ({ port }) => [port, earlier.get(port) ?? circle.take((each) => taken.has(each)) ?? 0] as const,
    );
    for (const [, given] of pairs) taken.add(given);
    return pairs.every(([, given]) => given) ? new Map(pairs) : undefined;
  };
}

async function addServicesOf(
  parts: TunnelParts,
  place: RelayPlace,
  open: Service[],
  copies: Pod[],
  found: TunnelServices,
): Promise<void> {
  const { home, remote, clock } = parts;
  const { homeNamespace } = place;
  const ready = copies.filter(isHealthy);
  const assign = portAssigner(parts, place);
  const limit = found.copies.length + MOST_RELAYED_SERVICES;
  const add = (service: Service, name: string, make: () => Service | undefined) => {
    const copy = found.copies.length < limit ? make() : undefined;
    found.sources.set(name, service);
    if (copy) found.copies.push(copy);
    else found.leftOut.push(name);
  };

  await flatMapInSlices(open, clock, (service) => {
    const isOwn = namespaceOf(service) === homeNamespace;
    const canSelect = isOwn && !!service.spec?.selector && !strandedLabelOf({ matchLabels: service.spec.selector });
    const targets = relayedServicesOf(service, homeNamespace, remote.name, home);
    // With these, the names that the remote's own DNS gives the copies go on working, as do Services that have no TCP port.
    const isLocalOnly = isAlias(service) ? isOwn : canSelect && (isHeadless(service) || targets.length === 0);
    if (isLocalOnly) add(service, service.metadata.name, () => localCopy(service, place));
    const isServedThere =
      canSelect && !isHeadless(service) && ready.some(({ metadata }) => selectsPod(service, metadata.labels));
    for (const target of targets) {
      add(service, target.name, () => {
        const relayPorts = assign(target);
        return relayPorts && relayedCopy(target, relayPorts, place, isServedThere);
      });
    }
    return [];
  });
}

/** They are there for as long as the namespace's relay is, and so keep their addresses from one pod to the next. */
export async function servicesThroughTunnel(parts: TunnelParts, homeNamespace: string): Promise<TunnelServices> {
  const { home, remote } = parts;
  const found: TunnelServices = { copies: [], sources: new Map(), leftOut: [] };
  if (homeNamespace === home.namespace) return found;
  const inUse = placesInUse(parts, homeNamespace);
  const places = new Set([...inUse.keys(), ...remote.cache.relays.of(homeNamespace).filter(isLive).map(namespaceOf)]);
  const open = places.size > 0 ? openServices(openingsFor(parts, homeNamespace), home) : [];
  for (const there of places)
    await addServicesOf(parts, placeOf(parts, homeNamespace, there), open, inUse.get(there) ?? [], found);
  return found;
}

/** The home namespaces with a relay on the remote to which Services of this namespace may be open. */
export function callersOf({ home, remote }: PlaceParts, namespace: string): string[] {
  return remote.cache.relays
    .homeNamespaces()
    .filter((caller) => drawsOn(openingsOn(remote.cluster, caller, home.policyOf(caller)?.spec), namespace));
}
