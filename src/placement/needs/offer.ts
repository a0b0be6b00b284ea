// All that a remote offers to the pods of one namespace, besides room.
import type { CsiDriver, Labels } from '../../api/objects.ts';
import type { RemoteCluster, RemoteClusterSpec } from '../../api/remote-cluster.ts';
import type { Openings } from '../../translation/open-services.ts';

/** What a network carries between a remote and home. Within one remote, every network carries everything. */
export interface Reach {
  /** A copy can call the endpoints that a Service has outside its own cluster. */
  toHome: boolean;
  /** Home can call a copy, through a Service or at its pod's address. */
  fromHome: boolean;
  /** Pods of different clusters can call each other's own addresses, so a group may span them. */
  betweenPods: boolean;
}

const REACH: Record<RemoteClusterSpec['network'], Reach> = {
  Isolated: { toHome: false, fromHome: false, betweenPods: false },
  Routed: { toHome: true, fromHome: true, betweenPods: true },
  Tunnel: { toHome: true, fromHome: true, betweenPods: false },
};

export const reachOf = ({ spec }: RemoteCluster): Reach => REACH[spec.network];

export interface Offer {
  remote: string;
  network: RemoteClusterSpec['network'];
  reach: Reach;
  /** The name over there of a home namespace that may use the remote. Its Services are copied into that namespace. */
  namespaceFor(homeNamespace: string): string | undefined;
  /** It is set if calls go through a tunnel, where names and NetworkPolicies mean what they do at home. */
  tunnel?: Openings;
  /** A copy gets a token for home's API server. */
  hasHomeApi: boolean;
  /** It is undefined if the credential may not read the remote's CSI drivers. */
  csiDrivers: { get(name: string): CsiDriver | undefined } | undefined;
  mirrorsNetworkPolicies: boolean;
  /** The labels of the virtual node, which is the Node that a tool at home finds for an offloaded pod. */
  nodeLabels: Labels;
}
