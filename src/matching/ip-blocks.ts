// A private address means another machine in each cluster. Only the public part of an ipBlock is the same everywhere.

import type { NetworkPeer } from '../api/objects.ts';

export type IpBlock = NonNullable<NetworkPeer['ipBlock']>;

/** The IPv4 ranges that are not routed on the internet, and from which clusters take their own addresses. */
const PRIVATE_RANGES = [
  '10.0.0.0/8',
  '100.64.0.0/10',
  '127.0.0.0/8',
  '169.254.0.0/16',
  '172.16.0.0/12',
  '192.168.0.0/16',
  '198.18.0.0/15',
  '240.0.0.0/4',
];

/** The first address of an IPv4 range as a number, and how many addresses it has. */
function parse(cidr: string): { first: number; size: number } | undefined {
  const parts = /^(\d+)\.(\d+)\.(\d+)\.(\d+)\/(\d+)$/.exec(cidr)?.slice(1).map(Number);
  if (!parts) return undefined;
  const size = 2 ** (32 - (parts.pop() ?? 0));
  const address = parts.reduce((total, byte) => total * 256 + byte, 0);
  return { first: address - (address % size), size };
}

function contains(outerCidr: string, innerCidr: string): boolean {
  const [outer, inner] = [parse(outerCidr), parse(innerCidr)];
  return !!outer && !!inner && outer.first <= inner.first && inner.first + inner.size <= outer.first + outer.size;
}

export const blockHolds = ({ cidr, except = [] }: IpBlock, address: string): boolean =>
  contains(cidr, `${address}/32`) && !except.some((each) => contains(each, `${address}/32`));

/**
 * The block without its private addresses. It is the same object if it has none, and undefined if nothing is left.
 * Pods often have public IPv6 addresses, so no IPv6 block is kept.
 */
export function publicPartOf(block: IpBlock): IpBlock | undefined {
  const { cidr, except = [] } = block;
  if (!parse(cidr) || PRIVATE_RANGES.some((range) => contains(range, cidr))) return undefined;
  const open = PRIVATE_RANGES.filter((range) => contains(cidr, range) && !except.some((each) => contains(each, range)));
  return open.length > 0 ? { cidr, except: [...except, ...open] } : block;
}
