// What the leader, the gateways and the relays agree on. The relay loads this file, so it imports nothing.

/** On a relay's loopback, this port takes the calls to copies. The next one carries the calls to home. */
export const CARRIER_PORT = 7001;
export const RESOLVER_PORT = 5353;
/** A relay's ports for Services, and a gateway's for copies. They lie below those of outgoing connections. */
export const TUNNEL_PORTS = { first: 10_000, last: 21_999 };
/** The most connections that one namespace may have through one gateway, or through one relay. */
export const MOST_CONNECTIONS = 2048;

/** On a call or a lookup from a relay: the address of the copy that makes it. */
export const CALLER_HEADER = 'spillway-caller';
export const TABLE_PATH = '/table';
/** It is followed by a Service, as `NAME.NAMESPACE`. */
export const LOOKUP_PATH = '/services/';

/** A relay's port, and the Service's port that it stands for, as `[MEMBER.]NAME.NAMESPACE:PORT`. */
export type Route = [relayPort: number, authority: string];

export interface NameRecord {
  addresses?: string[];
  alias?: string;
  /** The target is relative to `svc.DOMAIN`, like the record's own name. */
  srv?: { target: string; port: number }[];
}

/** All that a relay knows. A gateway sends it whole, whenever any of it changes. */
export interface RelayTable {
  homeNamespace: string;
  /** The addresses of the namespace's copies. */
  copies: string[];
  /** A copy has its node, and no address yet. Its containers may be running all the same. */
  awaitsAddress: boolean;
  routes: Route[];
  /** By their names under `svc.DOMAIN`, such as `pg.db`. */
  names: [name: string, record: NameRecord][];
}

/** A home namespace, and the remote namespace in which it has copies and relays. */
export interface TunnelPlace {
  homeNamespace: string;
  namespace: string;
}

export const placeKeyOf = ({ homeNamespace, namespace }: TunnelPlace): string => `${homeNamespace}/${namespace}`;

/** One gateway's view of its tunnel to one remote. The bytes are totals since it connected to that remote. */
export interface TunnelReport {
  /** The places to which it has a carrier, each as `placeKeyOf` gives it. */
  up: string[];
  /** For a place whose relays are running and do not answer, the cause. */
  failures: [place: string, cause: string][];
  roundTripMs?: number;
  connections: number;
  bytesToRemote: number;
  bytesToHome: number;
}

/** What a gateway writes on its Lease. */
export interface GatewayReport {
  address: string;
  remotes: [name: string, report: TunnelReport][];
}
