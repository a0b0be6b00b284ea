// Each cluster has DNS servers of its own. A policy that lets a pod ask home's must let its copy ask the remote's.
import type { Labels, NetworkPeer, NetworkPort } from '../api/objects.ts';
import type { NetworkRule } from '../matching/network-policies.ts';
import { matchesSelector } from '../matching/selectors.ts';
import { blockHolds } from '../matching/ip-blocks.ts';

export const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';

/** Where CoreDNS runs in most clusters, and in OpenShift. */
export const DNS_SERVERS: { namespace: string; service: string; labels: Labels; port: number }[] = [
  { namespace: 'kube-system', service: 'kube-dns', labels: { 'k8s-app': 'kube-dns' }, port: 53 },
  {
    namespace: 'openshift-dns',
    service: 'dns-default',
    labels: { 'dns.operator.openshift.io/daemonset-dns': 'default' },
    port: 5353,
  },
];

/** The usual address of a DNS cache on each node. */
const NODE_LOCAL_ADDRESS = '169.254.20.10';
const PORT_NAMES: Labels = { UDP: 'dns', TCP: 'dns-tcp' };

/** One of home's DNS servers, as a NetworkPolicy sees it. */
export interface DnsServer {
  namespaceLabels: Labels;
  podLabels: Labels;
  port: number;
  clusterIP: string | undefined;
}

function reaches({ ipBlock, namespaceSelector, podSelector = {} }: NetworkPeer, server: DnsServer): boolean {
  if (ipBlock) return [server.clusterIP, NODE_LOCAL_ADDRESS].some((address) => address && blockHolds(ipBlock, address));
  return matchesSelector(server.namespaceLabels, namespaceSelector) && matchesSelector(server.podLabels, podSelector);
}

function covers({ protocol = 'TCP', port, endPort }: NetworkPort, wanted: string, server: DnsServer): boolean {
  if (protocol !== wanted || port === undefined) return protocol === wanted;
  return typeof port === 'string'
    ? port === PORT_NAMES[wanted]
    : port <= server.port && server.port <= (endPort ?? port);
}

/** The rules that open the remote's DNS servers, over the protocols on which these egress rules open home's. */
export function dnsRulesFor(rules: NetworkRule[], servers: DnsServer[]): NetworkRule[] {
  const allows = ({ peers, ports }: NetworkRule, protocol: string, server: DnsServer) =>
    (ports.length === 0 || ports.some((port) => covers(port, protocol, server))) &&
    (peers.length === 0 || peers.some((peer) => reaches(peer, server)));
  const protocols = ['UDP', 'TCP'].filter((protocol) =>
    servers.some((server) => rules.some((rule) => allows(rule, protocol, server))),
  );
  if (protocols.length === 0) return [];
  return DNS_SERVERS.map(({ namespace, labels, port }) => ({
    peers: [
      {
        namespaceSelector: { matchLabels: { [NAMESPACE_NAME_LABEL]: namespace } },
        podSelector: { matchLabels: labels },
      },
    ],
    ports: protocols.map((protocol) => ({ protocol, port })),
  }));
}
