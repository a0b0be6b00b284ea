// A NetworkPolicy's mirror may allow less than the original, and never more. Between two copies it allows the same.
import { pickKeys } from '../api/equality.ts';
import { perObject } from '../api/memo.ts';
import { HOME_LABEL, shortened } from '../api/names.ts';
import { namespaceOf, type LabelSelector, type Labels, type NetworkPeer, type NetworkPolicy } from '../api/objects.ts';
import { RESOLVER_PORT, TUNNEL_PORTS } from '../api/tunnel.ts';
import { directionsOf, rulesOf, type Direction, type NetworkRule } from '../matching/network-policies.ts';
import { labelOf, matchesSelector } from '../matching/selectors.ts';
import { dnsRulesFor, NAMESPACE_NAME_LABEL, type DnsServer } from './cluster-dns.ts';
import { strandedLabelOf, travelsUnchanged } from './copy-metadata.ts';
import { publicPartOf } from '../matching/ip-blocks.ts';
import { mirrorOf, type Place } from './mirrored.ts';

/** Each of these is matched against every namespace that has copies, in one step that cannot be paused. */
const MOST_PARTS = 1024;

export interface Surroundings {
  /** Each namespace of the remote that holds this home's copies, with the home namespace that it stands for. */
  namespaces: { there: string; home: string; labels: Labels | undefined }[];
  dnsServers: DnsServer[];
  /** The directions that the remote's admin regulates, with policies of their own in this namespace. */
  regulated: Direction[];
  /** The labels of the namespace's relays, if it has any. */
  relayLabels?: Labels;
}

const allRulesOf = (policy: NetworkPolicy) => [...rulesOf(policy, 'Ingress'), ...rulesOf(policy, 'Egress')];

/** Why no mirror could mean the same for the copies, and what would help. */
export const whyNotMirrorable = perObject((policy: NetworkPolicy): string | undefined => {
  const rules = allRulesOf(policy);
  const peers = [{ podSelector: policy.spec?.podSelector }, ...rules.flatMap((rule) => rule.peers)] as NetworkPeer[];
  const partsOf = ({ podSelector, namespaceSelector, ipBlock }: NetworkPeer) =>
    [podSelector?.matchExpressions, namespaceSelector?.matchExpressions, ipBlock?.except].flat().filter(Boolean).length;
  if (peers.reduce((total, peer) => total + 1 + partsOf(peer), rules.length) > MOST_PARTS)
    return `it has more than ${MOST_PARTS} rules, peers, expressions and exceptions: split it into smaller policies`;
  const label = peers.map(({ podSelector }) => strandedLabelOf(podSelector)).find(Boolean);
  return label && `it selects pods by the label ${label}, which copies do not carry: select them by another label`;
});

/** A remote's admin may well have a policy of the same name, such as `default-deny`, in every namespace. */
export const mirrorNameOf = ({ metadata }: NetworkPolicy): string => shortened(`spillway-home-${metadata.name}`, 253);

const amongCopies = (selector: LabelSelector | undefined, { homeId }: Place): LabelSelector => ({
  ...selector,
  matchLabels: { ...selector?.matchLabels, [HOME_LABEL]: homeId },
});

/** The peer that selects the copies of the pods that this one selects at home, if there can be any. */
function copiesPeerFor(
  { podSelector, namespaceSelector }: NetworkPeer,
  policy: NetworkPolicy,
  place: Place,
  { namespaces }: Surroundings,
): NetworkPeer[] {
  const names = namespaces
    .filter(({ home, labels }) =>
      namespaceSelector ? matchesSelector(labels, namespaceSelector) : home === namespaceOf(policy),
    )
    .map(({ there }) => there)
    .sort();
  if (names.length === 0) return [];
  const peer = { podSelector: amongCopies(podSelector, place) };
  if (names.length === 1 && names[0] === place.namespace) return [peer];
  const matchExpressions = [{ key: NAMESPACE_NAME_LABEL, operator: 'In', values: names }];
  return [{ ...peer, namespaceSelector: { matchExpressions } }];
}

/**
 * No selector can pick out the copies by a label that they lack. So this one picks them by the labels that their home
 * pods have in common, and may isolate other copies along with them.
 */
function selectorOf({ spec }: NetworkPolicy, selected: () => (Labels | undefined)[]): LabelSelector | undefined {
  if (!strandedLabelOf(spec?.podSelector)) return spec?.podSelector;
  const [first, ...others] = selected();
  const isShared = (key: string) => others.every((labels) => labelOf(labels, key) === labelOf(first, key));
  return { matchLabels: pickKeys(first, (key) => travelsUnchanged(key) && isShared(key)) };
}

/** The gateway decides about each call through the relay. Its resolver is open only as far as home's DNS is. */
function relayRule(direction: Direction, matchLabels: Labels, [dnsRule]: NetworkRule[]): NetworkRule {
  const resolver = dnsRule?.ports.map(({ protocol }) => ({ protocol, port: RESOLVER_PORT })) ?? [];
  const calls = { protocol: 'TCP', port: TUNNEL_PORTS.first, endPort: TUNNEL_PORTS.last };
  return { peers: [{ podSelector: { matchLabels } }], ports: direction === 'Ingress' ? [] : [calls, ...resolver] };
}

export interface Mirrored {
  mirror: NetworkPolicy;
  /** What the mirror does not allow, although the original does. */
  leftOut: string[];
}

/** `selected` gives the labels of the home pods on the remote that the policy selects. */
export function networkPolicyMirror(
  policy: NetworkPolicy,
  place: Place,
  surroundings: Surroundings,
  selected: () => (Labels | undefined)[] = () => [],
): Mirrored {
  const leftOut = new Set<string>();

  function mirrorPeer(peer: NetworkPeer, where: string, isRegulated: boolean): NetworkPeer[] {
    if (!peer.ipBlock) {
      const peers = copiesPeerFor(peer, policy, place, surroundings);
      // Through a tunnel, such a peer is served by the rule for the relay.
      if (peers.length === 0 && !surroundings.relayLabels)
        leftOut.add(`${where} selects no namespace that has copies there`);
      return peers;
    }
    const ipBlock = isRegulated ? undefined : publicPartOf(peer.ipBlock);
    if (!isRegulated && ipBlock !== peer.ipBlock)
      leftOut.add(`${where} holds private or IPv6 addresses, which are other machines there`);
    return ipBlock ? [{ ipBlock }] : [];
  }

  function mirrorRules(direction: Direction): NetworkRule[] {
    const field = `spec.${direction.toLowerCase()}`;
    // Policies add up, so a rule that let in or out more than the copies would undo what the remote's admin has closed.
    const isRegulated = surroundings.regulated.includes(direction);
    // A policy that cannot be mirrored still isolates the pods that run there already, and allows them nothing.
    const given = whyNotMirrorable(policy) ? [] : rulesOf(policy, direction);
    const mirrored = given.flatMap(({ peers, ports }, index): NetworkRule[] => {
      if (isRegulated && (peers.length === 0 || peers.some(({ ipBlock }) => ipBlock)))
        leftOut.add(`${field} reaches only copies, since the remote's own NetworkPolicies decide about other peers`);
      if (peers.length === 0 && !isRegulated) return [{ peers, ports }];
      const kept = (peers.length === 0 ? [{ namespaceSelector: {} }] : peers).flatMap((peer, at) =>
        mirrorPeer(peer, `${field}[${index}].${direction === 'Ingress' ? 'from' : 'to'}[${at}]`, isRegulated),
      );
      // A rule with no peers would allow everyone.
      return kept.length > 0 ? [{ peers: kept, ports }] : [];
    });
    const dnsRules = direction === 'Egress' ? dnsRulesFor(given, surroundings.dnsServers) : [];
    const { relayLabels } = surroundings;
    return [
      ...mirrored,
      ...dnsRules,
      ...(relayLabels && given.length > 0 ? [relayRule(direction, relayLabels, dnsRules)] : []),
    ];
  }

  const spec = {
    podSelector: amongCopies(selectorOf(policy, selected), place),
    policyTypes: directionsOf(policy),
    ingress: mirrorRules('Ingress').map(({ peers, ports }) => ({ from: peers, ports })),
    egress: mirrorRules('Egress').map(({ peers, ports }) => ({ to: peers, ports })),
  };
  const renamed = { metadata: { ...policy.metadata, name: mirrorNameOf(policy) } };
  return { mirror: mirrorOf(renamed, place, { spec }), leftOut: [...leftOut] };
}
