import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { pipeline } from 'node:stream';
import { LOOPBACK } from '../ports.ts';

/** A link from the host to one real node. The node has no other route, unless it is linked to the other nodes. */
export interface NodeNetwork {
  /** The host's end of the link, and the node's cgroup. */
  name: string;
  hostAddress: string;
  nodeAddress: string;
  podRange: string;
  /** The host has a route to its pods. */
  isReachable: boolean;
  /** The address range that holds both ends of the link, and the node's pods. */
  range: string;
}

// Set aside for tests of networks (RFC 2544), so no real host has such an address.
const RANGE = '198.18';
const given = new Set<string>();

function freeNetwork(): NodeNetwork {
  const used = [...given, ...Object.values(networkInterfaces()).flatMap((all = []) => all.map((one) => one.address))];
  const free = Array.from({ length: 255 }, (_, index) => index + 1).filter(
    (index) => !used.some((address) => address.startsWith(`${RANGE}.${index}.`)),
  );
  if (free.length === 0) throw new Error(`found no free network for a real node in ${RANGE}.0.0/16`);
  const index = free[randomInt(free.length)];
  const prefix = `${RANGE}.${index}`;
  given.add(`${prefix}.1`);
  return {
    name: `spillway${index}`,
    hostAddress: `${prefix}.1`,
    nodeAddress: `${prefix}.2`,
    podRange: `${prefix}.128/25`,
    isReachable: true,
    range: `${prefix}.0/24`,
  };
}

/** With one pod range, the host can have a route to only one node's pods. Home's have it, since the gateway calls them. */
export function networksFor(clusters: string[], home: string, haveSamePodRange = false): Map<string, NodeNetwork> {
  const networks = new Map(clusters.map((name) => [name, freeNetwork()]));
  const first = networks.get(home) ?? [...networks.values()][0];
  for (const network of haveSamePodRange ? networks.values() : [])
    if (network !== first) Object.assign(network, { podRange: first?.podRange, isReachable: false });
  return networks;
}

/** Serves a loopback port on the host's end of the link too. Fails until the link exists. */
export async function relayToLoopback({ hostAddress }: NodeNetwork, port: number, signal: AbortSignal): Promise<void> {
  const options = { allowHalfOpen: true, noDelay: true };
  const server = createServer(options, (inner) => {
    const outer = connect({ ...options, host: LOOPBACK, port });
    const drop = () => {
      signal.removeEventListener('abort', drop);
      inner.destroy();
      outer.destroy();
    };
    signal.addEventListener('abort', drop);
    pipeline(inner, outer, inner, drop);
  });
  await once(server.listen(port, hostAddress), 'listening');
  if (signal.aborted) server.close();
  else signal.addEventListener('abort', () => server.close());
}
