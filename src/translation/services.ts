import { GROUP, HOME_LABEL } from '../api/names.ts';
import type { EndpointSlice, Labels, Service } from '../api/objects.ts';
import { matchesSelector, selectorKeysOf } from '../matching/selectors.ts';
import { mirrorOf, type Place } from './mirrored.ts';

export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';
export const MANAGED_BY_LABEL = 'endpointslice.kubernetes.io/managed-by';

export const SERVICE_UNREACHABLE = 'ServiceUnreachable';

export const isHeadless = (service: Service): boolean => service.spec?.clusterIP === 'None';

export function selectsPod({ spec }: Service, labels: Labels | undefined): boolean {
  const hasSelector = spec?.type !== 'ExternalName' && selectorKeysOf(spec?.selector).length > 0;
  return hasSelector && matchesSelector(labels, { matchLabels: spec?.selector });
}

export const isAlias = (service: Service): boolean => service.spec?.type === 'ExternalName';

export const isApiService = ({ metadata }: Service): boolean =>
  metadata.namespace === 'default' && metadata.name === 'kubernetes';

const portsOf = ({ spec }: Service) => spec?.ports?.map(({ nodePort, ...port }) => port);

/** It leads to the copies that it selects on its own remote. It is never exposed. */
export function localCopy(service: Service, place: Place): Service {
  if (isAlias(service)) return routedCopy(service, place);
  const { selector, publishNotReadyAddresses, sessionAffinity, sessionAffinityConfig } = service.spec ?? {};
  const spec = {
    clusterIP: isHeadless(service) ? 'None' : undefined,
    selector: { ...selector, [HOME_LABEL]: place.homeId },
    ports: portsOf(service),
    publishNotReadyAddresses,
    ...(!isHeadless(service) && { sessionAffinity, sessionAffinityConfig }),
  };
  return mirrorOf(service, place, { spec });
}

/** For a Routed remote. It has no selector: its endpoints are home's, which include the copies. It is never exposed. */
export function routedCopy(service: Service, place: Place): Service {
  const { type, externalName, sessionAffinity, sessionAffinityConfig } = service.spec ?? {};
  const reach =
    type === 'ExternalName' ? { type, externalName } : { clusterIP: isHeadless(service) ? 'None' : undefined };
  return mirrorOf(service, place, {
    spec: { ...reach, ports: portsOf(service), sessionAffinity, sessionAffinityConfig },
  });
}

export function sliceCopy(slice: EndpointSlice, place: Place): EndpointSlice {
  // Nodes, zones and pod references are home's, and would mislead the remote's proxy.
  const endpoints = (slice.endpoints ?? []).map(({ addresses, conditions, hostname }) => ({
    addresses,
    conditions,
    hostname,
  }));
  const labels = {
    [SERVICE_NAME_LABEL]: slice.metadata.labels?.[SERVICE_NAME_LABEL] ?? '',
    [MANAGED_BY_LABEL]: GROUP,
  };
  return mirrorOf(slice, place, { addressType: slice.addressType, ports: slice.ports, endpoints }, labels);
}

export const clusterIpsOf = (service: Service | undefined): string[] =>
  service?.spec?.clusterIPs ?? [service?.spec?.clusterIP ?? []].flat();

/** Every address at which kube-proxy serves the Service. */
export function proxiedAddressesOf(service: Service): string[] {
  const balancers = service.status?.loadBalancer?.ingress?.flatMap(({ ip }) => ip ?? []) ?? [];
  return isHeadless(service) ? [] : [...clusterIpsOf(service), ...(service.spec?.externalIPs ?? []), ...balancers];
}
