import type { Labels, NetworkPeer, NetworkPolicy, NetworkPort } from '../api/objects.ts';
import { matchesSelector } from './selectors.ts';

export type Direction = 'Ingress' | 'Egress';

/** A rule of either direction. An empty list allows every peer, or every port. */
export interface NetworkRule {
  peers: NetworkPeer[];
  ports: NetworkPort[];
}

export const policySelects = ({ spec }: NetworkPolicy, labels: Labels | undefined): boolean =>
  matchesSelector(labels, spec?.podSelector ?? {});

/** The directions in which the policy isolates its pods, with the API server's default for a policy in a file. */
export function directionsOf({ spec }: NetworkPolicy): Direction[] {
  if (!spec?.policyTypes?.length) return spec?.egress?.length ? ['Ingress', 'Egress'] : ['Ingress'];
  return (['Ingress', 'Egress'] as const).filter((direction) => spec.policyTypes?.includes(direction));
}

/** Rules for a direction that the policy does not isolate have no effect, and are left out. */
export function rulesOf(policy: NetworkPolicy, direction: Direction): NetworkRule[] {
  if (!directionsOf(policy).includes(direction)) return [];
  const { ingress = [], egress = [] } = policy.spec ?? {};
  return direction === 'Ingress'
    ? ingress.map(({ from = [], ports = [] }) => ({ peers: from, ports }))
    : egress.map(({ to = [], ports = [] }) => ({ peers: to, ports }));
}
