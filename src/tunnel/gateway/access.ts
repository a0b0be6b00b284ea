// Every decision about a call. A relay only names a Service, and all else is taken from home's objects.
import { digestOf, GROUP } from '../../api/names.ts';
import { namespaceOf, type EndpointSlice, type Service } from '../../api/objects.ts';
import { isAllowed, type Party } from '../../matching/network-access.ts';
import {
  isOpen,
  isTcp,
  memberNameOf,
  slicesOf,
  tcpPortsOf,
  type Endpoint,
  type Openings,
} from '../../translation/open-services.ts';
import { isTunnelled } from '../../translation/relay.ts';
import { isAlias, isHeadless, MANAGED_BY_LABEL } from '../../translation/services.ts';
import type { HomePod, HomeView } from './home-view.ts';

/** NetworkPolicies are tried against no more of a Service's endpoints than this. */
const MOST_TRIED = 8;
const AUTHORITY = /^(?:([-a-z0-9]{1,63})\.)?([-a-z0-9]{1,63})\.([-a-z0-9]{1,63}):(\d{1,5})$/;

export const REFUSALS = ['NotOpen', 'NetworkPolicy', 'UnknownCaller', 'NoEndpoint', 'NoCarrier', 'TooMany'] as const;
export type Refusal = (typeof REFUSALS)[number];

/** Where a call ends: at an address that the gateway dials, or at a copy behind a tunnel. */
export type Target = { port: number } & ({ address: string; pod?: HomePod } | { address?: undefined; pod: HomePod });

function copyBehindTunnel(home: HomeView, service: Service, { targetRef }: Endpoint): HomePod | undefined {
  const pod = targetRef?.kind === 'Pod' ? home.pods.get(`${namespaceOf(service)}/${targetRef.name}`) : undefined;
  const cluster = home.clusters.get(pod?.offloaded?.remote ?? '');
  return cluster && isTunnelled(cluster) ? pod : undefined;
}

function targetOf(home: HomeView, service: Service, slice: EndpointSlice, endpoint: Endpoint, port: number): Target[] {
  const isOwnSlice = slice.metadata.labels?.[MANAGED_BY_LABEL] === GROUP;
  const copy = copyBehindTunnel(home, service, endpoint);
  if (copy) {
    const isGatewayPort = isOwnSlice && !isHeadless(service);
    const [own] = copy.offloaded?.gatewayPorts.find((pair) => pair[isGatewayPort ? 1 : 0] === port) ?? [];
    return own ? [{ pod: copy, port: own }] : [];
  }
  // An endpoint that was written by hand may name any pod, so the pod is told by its address.
  const [address] = endpoint.addresses;
  // No pod at home can call a Service by way of another. From here it would work, and pass by the callee's policies.
  const isDialled = address && !isOwnSlice && home.servicesByAddress.all(address).length === 0;
  return isDialled ? [{ address, port, pod: home.podsByAddress.all(address).at(-1) }] : [];
}

/** As kube-proxy chooses them: the ready endpoints or, if there are none, those that are stopping and still serve. */
function endpointsOf(home: HomeView, service: Service, member: string | undefined, port: number): (() => Target[])[] {
  const servicePort = tcpPortsOf(service).find((each) => each.port === port);
  const [ready, stopping]: [(() => Target[])[], (() => Target[])[]] = [[], []];
  for (const slice of slicesOf(service, home)) {
    const isCalled = (each: { name?: string; port?: number }) =>
      member ? each.port === port : !!servicePort && (each.name ?? '') === (servicePort.name ?? '');
    const number = slice.addressType === 'FQDN' ? undefined : slice.ports?.filter(isTcp).find(isCalled)?.port;
    for (const endpoint of number ? (slice.endpoints ?? []) : []) {
      if (member && memberNameOf(endpoint) !== member) continue;
      const { ready: isReady = true, serving, terminating } = endpoint.conditions ?? {};
      // A member's address leads to it whether or not it is ready, as a pod's own does.
      const among = isReady || member ? ready : serving && terminating ? stopping : [];
      among.push(() => targetOf(home, service, slice, endpoint, number as number));
    }
  }
  return ready.length > 0 ? ready : stopping;
}

export interface CallHome {
  caller: HomePod;
  openings: Openings;
  /** What the relay says that the copy called. */
  authority: string;
  /** A number from 0 to 1. */
  chance: number;
}

export function decideCallHome(home: HomeView, { caller, openings, authority, chance }: CallHome): Target | Refusal {
  const [, member, name, namespace, port] = AUTHORITY.exec(authority) ?? [];
  const service = home.services.get(`${namespace}/${name}`);
  if (!name || !service || !isOpen(service, openings) || isAlias(service) || isHeadless(service) !== !!member)
    return 'NotOpen';

  const endpoints = endpointsOf(home, service, member, Number(port));
  const isSticky = service.spec?.sessionAffinity === 'ClientIP';
  const first = isSticky ? parseInt(digestOf(caller.uid).slice(0, 8), 16) : Math.floor(chance * endpoints.length);
  let refusal: Refusal = 'NoEndpoint';
  for (let index = 0; index < Math.min(endpoints.length, MOST_TRIED); index++) {
    const [target] = endpoints[(first + index) % endpoints.length]?.() ?? [];
    if (target && isAllowed({ pod: caller }, target, target.port, home)) return target;
    if (target) refusal = 'NetworkPolicy';
  }
  return refusal;
}

/** For a connection that has come to one of the gateway's ports. */
export function decideCallToCopy(home: HomeView, gatewayPort: number, from: string): Target | Refusal {
  const [pod, rival] = home.podsByGatewayPort.all(gatewayPort);
  const [port] = pod?.offloaded?.gatewayPorts.find(([, given]) => given === gatewayPort) ?? [];
  if (!pod || !port || rival) return 'NoEndpoint';
  const caller: Party = { address: from, pod: home.podsByAddress.all(from).at(-1) };
  // Policies may well let the gateways in. A call that an endpoint leads back to a gateway must not pass as one of theirs.
  if (home.podsByAddress.all(from).some((each) => home.isGateway(each))) return 'UnknownCaller';
  return isAllowed(caller, { pod }, port, home) ? { pod, port } : 'NetworkPolicy';
}
