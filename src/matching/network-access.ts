// Whether home's NetworkPolicies would allow one TCP connection, if both of its ends were at home.
import type { Labels, NetworkPeer, NetworkPolicy, NetworkPort } from '../api/objects.ts';
import { blockHolds } from './ip-blocks.ts';
import { directionsOf, policySelects, rulesOf, type Direction } from './network-policies.ts';
import { matchesSelector } from './selectors.ts';

/** One end of a connection. A copy has no address at home, and a machine outside the cluster is no pod. */
export interface Party {
  address?: string;
  pod?: { namespace: string; labels: Labels | undefined; namedPorts?: [name: string, port: number][] };
}

export interface PolicyIndex {
  policiesIn(namespace: string): NetworkPolicy[];
  labelsOf(namespace: string): Labels | undefined;
}

function isPeer(peer: NetworkPeer, { address, pod }: Party, ownNamespace: string, index: PolicyIndex): boolean {
  const { ipBlock, namespaceSelector, podSelector = {} } = peer;
  if (ipBlock)
    return (ipBlock.cidr.endsWith('/0') && !ipBlock.except?.length) || (!!address && blockHolds(ipBlock, address));
  if (!pod || !matchesSelector(pod.labels, podSelector)) return false;
  return namespaceSelector
    ? matchesSelector(index.labelsOf(pod.namespace), namespaceSelector)
    : pod.namespace === ownNamespace;
}

function covers({ protocol = 'TCP', port, endPort }: NetworkPort, called: number, { pod }: Party): boolean {
  if (protocol !== 'TCP' || port === undefined) return protocol === 'TCP';
  if (typeof port === 'number') return port <= called && called <= (endPort ?? port);
  return pod?.namedPorts?.some(([name, number]) => name === port && number === called) ?? false;
}

/** A policy that isolates one end in this direction, if none of that end's policies allows the connection. */
export function policyAgainst(
  direction: Direction,
  caller: Party,
  callee: Party,
  port: number,
  index: PolicyIndex,
): NetworkPolicy | undefined {
  const [{ pod }, other] = direction === 'Egress' ? [caller, callee] : [callee, caller];
  if (!pod) return undefined;
  const isolating = index
    .policiesIn(pod.namespace)
    .filter((policy) => directionsOf(policy).includes(direction) && policySelects(policy, pod.labels));
  const isAllowed = isolating.some((policy) =>
    rulesOf(policy, direction).some(
      ({ peers, ports }) =>
        (ports.length === 0 || ports.some((each) => covers(each, port, callee))) &&
        (peers.length === 0 || peers.some((peer) => isPeer(peer, other, pod.namespace, index))),
    ),
  );
  return isAllowed ? undefined : isolating[0];
}

export const isAllowed = (caller: Party, callee: Party, port: number, index: PolicyIndex): boolean =>
  !policyAgainst('Egress', caller, callee, port, index) && !policyAgainst('Ingress', caller, callee, port, index);
