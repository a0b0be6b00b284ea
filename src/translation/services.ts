import { CLUSTER_LABEL, digestOf, GROUP, HOME_LABEL, SOURCE_ANNOTATION } from '../api/names.ts';
import { namespaceOf, type EndpointSlice, type KubeObject, type Labels, type Service } from '../api/objects.ts';
import { matchesSelector } from '../matching/selectors.ts';
import { ownerLabels } from './remote-namespace.ts';

export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';
export const MANAGED_BY_LABEL = 'endpointslice.kubernetes.io/managed-by';

export interface Place {
  homeId: string;
  remote: string;
  namespace: string;
}

export const isHeadless = (service: Service): boolean => service.spec?.clusterIP === 'None';

export function selectsPod({ spec }: Service, labels: Labels | undefined): boolean {
  const hasSelector = spec?.type !== 'ExternalName' && Object.keys(spec?.selector ?? {}).length > 0;
  return hasSelector && matchesSelector(labels, { matchLabels: spec?.selector });
}

/** The content's hash goes in an annotation, as the remote fills in defaults that make a direct comparison useless. */
function stamped<Content extends object>(
  source: KubeObject,
  { homeId, remote, namespace }: Place,
  content: Content,
  labels?: Labels,
) {
  const metadata = {
    name: source.metadata.name,
    namespace,
    labels: { ...labels, ...ownerLabels(homeId, namespaceOf(source)), [CLUSTER_LABEL]: remote },
    annotations: { [SOURCE_ANNOTATION]: digestOf(JSON.stringify([content, labels])) },
  };
  return { metadata, ...content };
}

const portsOf = ({ spec }: Service) => spec?.ports?.map(({ nodePort, ...port }) => port);

/** For an Isolated remote: it gives the copies names by which to find each other. */
export function headlessCopy(service: Service, place: Place): Service {
  const { selector, publishNotReadyAddresses } = service.spec ?? {};
  const spec = {
    clusterIP: 'None',
    selector: { ...selector, [HOME_LABEL]: place.homeId },
    ports: portsOf(service),
    publishNotReadyAddresses,
  };
  return stamped(service, place, { spec });
}

/** For a Routed remote. It has no selector: its endpoints are home's, which include the copies. It is never exposed. */
export function routedCopy(service: Service, place: Place): Service {
  const { type, externalName, sessionAffinity, sessionAffinityConfig } = service.spec ?? {};
  const reach =
    type === 'ExternalName' ? { type, externalName } : { clusterIP: isHeadless(service) ? 'None' : undefined };
  return stamped(service, place, {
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
  return stamped(slice, place, { addressType: slice.addressType, ports: slice.ports, endpoints }, labels);
}
