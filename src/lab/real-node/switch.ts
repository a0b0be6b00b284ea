import { execFileSync } from 'node:child_process';
import type { Site } from '../site.ts';
import type { NodeNetwork } from './network.ts';
import { SYSTEM_PATH } from './requirements.ts';
import { sweepAfterwards } from './sweeper.ts';

const CREATE = `
ip netns add "$SWITCH"
ip -n "$SWITCH" link add switch type bridge
ip -n "$SWITCH" link set switch up
`;

/** What joins the real nodes to each other. */
export interface NodeSwitch {
  /** The network namespace that holds the bridge. */
  name: string;
  networks: NodeNetwork[];
}

/** The bridge has a network namespace to itself, so the host forwards nothing and its firewall drops nothing. */
export function createSwitch(site: Site): NodeSwitch {
  const networks = [...site.networks.values()];
  const name = `${networks[0]?.name}-switch`;
  const env = { PATH: SYSTEM_PATH, SWITCH: name };
  sweepAfterwards(site, 'ip netns delete "$SWITCH"', env);
  execFileSync('/bin/sh', ['-euc', CREATE], { env });
  return { name, networks };
}
