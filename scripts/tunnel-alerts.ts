// The alerts about tunnels.
import type { Alert } from './alerts.ts';
import { gauge, increase, series, unlessDown } from './queries.ts';

const by = 'remote';

const DOCTOR = 'Run `spillway doctor`, which names the cause.';

export const TUNNEL_ALERTS: Alert[] = [
  {
    name: 'SpillwayTunnelDown',
    severity: 'critical',
    expr: unlessDown(`${gauge('tunnel_up', { by })} == 0`),
    for: '2m',
    summary: "A remote's tunnel does not work.",
    description: 'No gateway runs, or the relays on {remote} do not start or answer. Run "spillway doctor".',
    impact:
      'Pods that need the tunnel are not sent there. With no gateway, the copies that run there are cut off from home.',
    steps: [DOCTOR, 'Look at the gateways: `kubectl -n spillway-system logs deployment/spillway-gateway`.'],
  },
  {
    name: 'SpillwayRelaysDown',
    severity: 'warning',
    expr: `${unlessDown(`${gauge('tunnel_namespaces', { where: 'state="down"', by })} > 0`)} unless on (remote) ${gauge('tunnel_up', { by })} == 0`,
    for: '5m',
    summary: 'A namespace has no working relay on a remote.',
    description: 'The copies of some namespace on {remote} are cut off from home. Run "spillway status" to see which.',
    impact: "Calls between that namespace's copies and home fail, and the pods that a Service selects read not Ready.",
    steps: [DOCTOR, 'On the remote, list the relays: `kubectl get pods -A -l spillway.dev/relay`.'],
  },
  {
    name: 'SpillwayTunnelSlow',
    severity: 'warning',
    expr: `${gauge('tunnel_round_trip_seconds', { by })} > 0.5`,
    for: '10m',
    summary: 'A round trip through a tunnel takes over half a second.',
    description: 'Calls between home and {remote} are slow.',
    impact: "Calls may time out. The traffic passes through the remote's API server, which may be slow for others too.",
    steps: [
      "If the tunnel's dashboard shows much traffic, the link is full: lower the RemoteCluster's `tunnel.bytesPerSecond`.",
      "Otherwise look at the gateways' CPU, and at the remote's API server.",
    ],
  },
  {
    name: 'SpillwayTunnelFull',
    severity: 'warning',
    expr: `${increase('tunnel_connections_total', { where: 'result="TooMany"', by, over: '10m' })} > 0`,
    for: '5m',
    summary: 'A namespace has reached its limit of connections through a tunnel.',
    description: 'Connections between home and {remote} are refused.',
    impact: "That namespace's new connections are reset until others end.",
    steps: [
      `Find the namespace with \`${series('tunnel_connections')}\`, and have its clients pool their connections.`,
    ],
  },
];
