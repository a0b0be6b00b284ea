// The objects at home through which a copy behind a tunnel is called. All of them lead to ports of the gateways.
import {
  digestOf,
  GATEWAY_PORTS_CONDITION,
  GROUP,
  HOME_NAMESPACE,
  POD_UID_LABEL,
  SOURCE_ANNOTATION,
} from '../api/names.ts';
import {
  conditionOf,
  containersOf,
  namespaceOf,
  uidOf,
  type EndpointSlice,
  type KubeObject,
  type Labels,
  type Pod,
  type Service,
} from '../api/objects.ts';
import { isTcp, MOST_PORTS, tcpPortsOf } from './open-services.ts';
import { parsePortMap, type PortMap } from './port-maps.ts';
import { isHeadless, MANAGED_BY_LABEL, selectsPod, SERVICE_NAME_LABEL } from './services.ts';

export const gatewayPortsOf = (pod: Pod | undefined): PortMap =>
  parsePortMap(conditionOf(pod, GATEWAY_PORTS_CONDITION)?.message);

const declaredPortsOf = ({ spec }: Pod) => containersOf(spec).flatMap(({ ports = [] }) => ports.filter(isTcp));

export const namedPortsOf = (pod: Pod): [name: string, port: number][] =>
  declaredPortsOf(pod).flatMap(({ name, containerPort }): [string, number][] => (name ? [[name, containerPort]] : []));

/** The Service's TCP ports, each with the number that it has on this pod. */
export function targetPortsOn(pod: Pod, service: Service): { name?: string; appProtocol?: string; port: number }[] {
  return tcpPortsOf(service).flatMap(({ name, appProtocol, port, targetPort }) => {
    const target = (targetPort as string | number | undefined) || port;
    const number =
      typeof target === 'number' ? target : declaredPortsOf(pod).find((each) => each.name === target)?.containerPort;
    return number ? { name, appProtocol, port: number } : [];
  });
}

/** How a pod is called from home. */
export interface Exposure {
  services: Service[];
  /** All of its ports that the gateways lead to. */
  ports: number[];
  /** It needs a Service of its own, to stand for its address. */
  needsAddress: boolean;
  /**
   * That address may be its `podIP`. Kubernetes would list it as an endpoint of every Service that selects the pod, and
   * kube-proxy cannot lead from one ClusterIP to another.
   */
  showsAddress: boolean;
}

export function exposureOf(pod: Pod, all: Service[]): Exposure {
  const services = all.filter((service) => selectsPod(service, pod.metadata.labels));
  const showsAddress = services.every(isHeadless);
  const hasAddress = showsAddress || services.some(isHeadless);
  const targeted = services.flatMap((service) => targetPortsOn(pod, service).map(({ port }) => port));
  const declared = hasAddress ? declaredPortsOf(pod).map(({ containerPort }) => containerPort) : [];
  const ports = [...new Set([...targeted, ...declared])].slice(0, MOST_PORTS);
  return { services, ports, needsAddress: hasAddress && ports.length > 0, showsAddress };
}

export const addressNameOf = (uid: string): string => `pod-${uid}`;

function stampedObject<Content extends object>(
  pod: Pod,
  metadata: KubeObject['metadata'],
  labels: Labels,
  content: Content,
) {
  const annotations = { [SOURCE_ANNOTATION]: digestOf(JSON.stringify([metadata.ownerReferences, content])) };
  return { metadata: { ...metadata, labels: { ...labels, [POD_UID_LABEL]: uidOf(pod) }, annotations }, ...content };
}

/** It lies in Spillway's namespace, where no tenant can change it and no tenant's quota counts it. */
export function addressService(pod: Pod, ports: PortMap, namespace: string): Service {
  const spec = { ports: Array.from(ports.keys(), (port) => ({ name: `tcp-${port}`, port })) };
  return stampedObject(
    pod,
    { name: addressNameOf(uidOf(pod)), namespace },
    { [HOME_NAMESPACE]: namespaceOf(pod) },
    { spec },
  );
}

type Endpoint = Omit<NonNullable<EndpointSlice['endpoints']>[number], 'addresses'>;

/** A slice's ports are shared by its endpoints, and each copy has ports of its own, so each has a slice of its own. */
function sliceOf(
  service: Service,
  pod: Pod,
  address: string,
  ports: EndpointSlice['ports'],
  endpoint: Endpoint,
): EndpointSlice {
  const { name, namespace } = service.metadata;
  const metadata = {
    name: `${name}-spillway-${digestOf(uidOf(pod))}`,
    namespace,
    ownerReferences: [{ apiVersion: 'v1', kind: 'Service', name, uid: uidOf(service) }],
  };
  const content = {
    addressType: address.includes(':') ? 'IPv6' : 'IPv4',
    ports,
    endpoints: [{ addresses: [address], ...endpoint }],
  };
  return stampedObject(pod, metadata, { [SERVICE_NAME_LABEL]: name, [MANAGED_BY_LABEL]: GROUP }, content);
}

/** As Kubernetes would describe the pod, if it had an address. */
function endpointFor(pod: Pod, service: Service): Endpoint {
  const { metadata, spec } = pod;
  const [serving, terminating] = [conditionOf(pod, 'Ready')?.status === 'True', !!metadata.deletionTimestamp];
  return {
    conditions: { ready: !!service.spec?.publishNotReadyAddresses || (serving && !terminating), serving, terminating },
    hostname: (spec.subdomain === service.metadata.name && spec.hostname) || undefined,
    nodeName: spec.nodeName,
    targetRef: { kind: 'Pod', namespace: namespaceOf(pod), name: metadata.name, uid: uidOf(pod) },
  };
}

/** `own` is the Service that stands for the pod's address, if it has one. */
export function slicesFor(
  pod: Pod,
  { services, showsAddress }: Exposure,
  gateway: string,
  own: Service | undefined,
): EndpointSlice[] {
  const gatewayPorts = gatewayPortsOf(pod);
  const ownPorts = Array.from(gatewayPorts, ([port, given]) => ({ name: `tcp-${port}`, port: given }));
  const slices = own ? [sliceOf(own, pod, gateway, ownPorts, { conditions: { ready: true } })] : [];
  for (const service of showsAddress ? [] : services) {
    const ports = targetPortsOn(pod, service).filter(({ port }) => gatewayPorts.has(port));
    const address = isHeadless(service) ? own?.spec?.clusterIP : gateway;
    const mapped = isHeadless(service) ? ports : ports.map((each) => ({ ...each, port: gatewayPorts.get(each.port) }));
    if (address && ports.length > 0) slices.push(sliceOf(service, pod, address, mapped, endpointFor(pod, service)));
  }
  return slices;
}
