// A real gateway's data path and real relays on loopback, joined by a stand-in for the port-forward. Home's objects are fed by hand.
import { once, setMaxListeners } from 'node:events';
import { connect } from 'node:net';
import { WebSocketServer } from 'ws';
import * as names from '../../src/api/names.ts';
import { systemClock as clock } from '../../src/kube/clock.ts';
import { HttpTransport } from '../../src/kube/http-transport.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { remoteNameFor } from '../../src/translation/open-services.ts';
import { BufferPool } from '../../src/tunnel/buffers.ts';
import { Calls } from '../../src/tunnel/gateway/calls.ts';
import { HomeView } from '../../src/tunnel/gateway/home-view.ts';
import { NamespaceTunnel } from '../../src/tunnel/gateway/namespace-tunnel.ts';
import { forwardPorts } from '../../src/tunnel/gateway/port-forward.ts';
import { RateLimit } from '../../src/tunnel/gateway/rate-limit.ts';
import { RelayLink } from '../../src/tunnel/gateway/relay-link.ts';
import { RemoteView } from '../../src/tunnel/gateway/remote-view.ts';
import { Ports } from '../../src/tunnel/ports.ts';
import { Relay } from '../../src/tunnel/relay/relay.ts';
import { wasReset } from '../../src/tunnel/sockets.ts';
import { aPod, aPolicy, aRemoteCluster } from '../support/builders.ts';
import { silent } from '../support/clusters.ts';
import { eventually } from '../support/waiting.ts';
import { trafficWith } from './traffic.js';

export const traffic = trafficWith(wasReset);

/** Like a container runtime, it stops reading when the port does. */
async function serveForwards(signal) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  signal.addEventListener('abort', () => server.close());
  server.on('connection', (socket, { url }) => {
    const ports = new URL(url, 'ws://forward').searchParams.get('ports').split(',').map(Number);
    const targets = ports.map((port, index) => {
      for (const channel of [2 * index, 2 * index + 1]) socket.send(Buffer.of(channel, port % 256, port >> 8));
      const target = connect({ host: '127.0.0.1', port, noDelay: true });
      target.on('data', (chunk) => {
        target.pause();
        socket.send(Buffer.concat([Buffer.of(2 * index), chunk]), () => target.resume());
      });
      target.on('error', (error) => socket.send(Buffer.concat([Buffer.of(2 * index + 1), Buffer.from(error.message)])));
      return target.on('close', () => socket.close()).on('drain', () => socket.resume());
    });
    socket.on('message', (message) => targets[message[0] / 2].write(message.subarray(1)) || socket.pause());
    socket.on('error', () => {}).on('close', () => targets.forEach((target) => target.destroy()));
  });
  await once(server, 'listening');
  return server;
}

export class Rig {
  home = new HomeView('home', 'spillway-system', silent);
  view = new RemoteView('home', 'east', 'scope', silent);
  pool = new BufferPool();
  metrics = new Metrics({ isGateway: true });
  events = [];
  bytesPerSecond = Infinity;
  tunnels = new Map();
  /** Each rig has addresses of its own, so that two test runs cannot meet. */
  network = `127.${1 + (process.pid % 250)}.${Math.floor(Math.random() * 250)}`;
  gatewayAddress = `${this.network}.1`;
  #life = new AbortController();
  #version = 0;
  #nextPort = 10_000;
  #forwards;

  static async start() {
    const rig = new Rig();
    setMaxListeners(0, rig.signal);
    rig.#forwards = await serveForwards(rig.signal);
    return rig;
  }

  constructor() {
    const { home, view, metrics } = this;
    const cluster = this.put(home.clusters, aRemoteCluster({ network: 'Tunnel' }));
    const rate = () => new RateLimit(clock, () => this.bytesPerSecond);
    this.remote = { name: 'east', cluster, home, view, rates: { to_home: rate(), to_remote: rate() } };
    const events = { record: (_, { metadata }, notice) => this.events.push({ pod: metadata.name, ...notice }) };
    const tunnelsTo = ({ namespace }) => [this.tunnels.get(namespace) ?? []].flat();
    this.calls = new Calls({ home, clock, events, metrics, log: silent, tunnelsTo });
    this.ports = new Ports(this.gatewayAddress, (socket, port) => this.calls.fromHome(socket, port), console.error);
  }

  get signal() {
    return this.#life.signal;
  }

  stop() {
    this.#life.abort();
    this.ports.set(new Set());
  }

  cutForwards() {
    for (const socket of this.#forwards.clients) socket.terminate();
  }

  put(informer, object) {
    const metadata = { uid: object.metadata.name, ...object.metadata, resourceVersion: String(++this.#version) };
    informer.receive({ type: 'MODIFIED', object: { ...object, metadata } });
    for (const tunnel of this.tunnels.values()) tunnel.refresh();
    return { ...object, metadata };
  }

  async listen(server, host, port = 0) {
    await once(server.listen({ host, port, signal: this.signal }), 'listening');
    return server.address().port;
  }

  offload(namespace, spec = {}) {
    this.put(this.home.namespaces, { metadata: { name: namespace, labels: { name: namespace } } });
    this.put(this.home.policies, aPolicy({ namespace, ...spec }));
  }

  /** Joins the namespace to whatever listens on the two ports. It does not wait for an answer. */
  link(homeNamespace, carrierPorts) {
    const tunnel =
      this.tunnels.get(homeNamespace) ??
      new NamespaceTunnel({ homeNamespace, namespace: `${homeNamespace}-there` }, this.remote, this.pool);
    const transport = new HttpTransport({
      cluster: { server: `http://127.0.0.1:${this.#forwards.address().port}` },
      user: {},
    });
    const link = new RelayLink({
      clock,
      buffers: tunnel.buffers,
      open: () => forwardPorts(transport, { namespace: 'there', name: 'relay' }, carrierPorts, tunnel.buffers),
      table: () => tunnel.table,
      serve: (stream, headers) => this.calls.fromRelay(tunnel, stream, headers),
      onChange() {},
    });
    this.tunnels.set(homeNamespace, tunnel);
    tunnel.links.set(String(carrierPorts), link);
    tunnel.refresh();
    void link.run(this.signal);
    return link;
  }

  /** Resolves with the relay, its address and its resolver's port. */
  async addRelay(homeNamespace, upstreams = []) {
    const address = `${this.network}.${10 + this.tunnels.size}`;
    const options = { address, carrierPorts: [0, 0], resolverPort: 0, clusterDomain: 'cluster.local', upstreams };
    const relay = new Relay({ ...options, clock, log() {} });
    const link = this.link(homeNamespace, await relay.acceptCarriers(this.signal));
    const resolverPort = await relay.serveNames(this.signal);
    await eventually(() => !!link.carrier);
    return { relay, link, address, resolverPort };
  }

  addHomePod(namespace, name, address, labels = { app: name }) {
    this.put(this.home.pods, {
      ...aPod({ name, namespace, labels, nodeName: 'home-1' }),
      status: { podIPs: [{ ip: address }] },
    });
  }

  /** Returns the gateway's port for each of the copy's. */
  addCopy(namespace, name, address, { ports = [], labels = { app: name }, ...spec } = {}) {
    const given = ports.map(() => this.#nextPort++);
    const conditions = [
      {
        type: names.GATEWAY_PORTS_CONDITION,
        message: ports.map((port, index) => `${Number(port)}:${Number(given[index])}`).join(),
      },
    ];
    this.put(this.home.pods, {
      ...aPod({ name, namespace, labels, nodeName: 'spillway-east', ...spec }),
      status: { conditions },
    });
    const metadata = {
      name,
      namespace: `${namespace}-there`,
      labels: { [names.HOME_LABEL]: 'home', [names.CLUSTER_LABEL]: 'east' },
      annotations: { [names.HOME_NAMESPACE]: namespace, [names.HOME_UID_ANNOTATION]: name },
    };
    this.put(this.view.copies, {
      metadata,
      spec: { nodeName: 'east-1' },
      status: { podIPs: address ? [{ ip: address }] : [], conditions: [{ type: 'Ready', status: 'True' }] },
    });
    for (const port of given) this.ports.open(port);
    return given;
  }

  /** Its one port is 80, which leads to that port of each endpoint. */
  addService(namespace, name, endpoints, port, { sliceLabels, ...spec } = {}) {
    const service = this.put(this.home.services, {
      metadata: { namespace, name },
      spec: { ports: [{ name: 'web', port: 80 }], ...spec },
    });
    this.put(this.home.endpointSlices, {
      metadata: { namespace, name, labels: { 'kubernetes.io/service-name': name, ...sliceLabels } },
      addressType: 'IPv4',
      ports: [{ name: 'web', port }],
      endpoints: endpoints.map((each) => (typeof each === 'string' ? { addresses: [each] } : each)),
    });
    return service;
  }

  /** Plays the leader, which gives the Service a copy on the remote. Returns the relay's port for it. */
  copyService(homeNamespace, target, clusterIP = '10.96.0.5', port = 80) {
    const given = this.#nextPort++;
    const metadata = {
      name: remoteNameFor(target, homeNamespace),
      namespace: `${homeNamespace}-there`,
      labels: { [names.HOME_LABEL]: 'home', [names.HOME_NAMESPACE]: homeNamespace },
      annotations: { [names.RELAY_PORTS_ANNOTATION]: `${port}:${given}` },
    };
    this.put(this.view.services, { metadata, spec: { clusterIP } });
    return given;
  }
}

/** A rig with a traffic server on each side, and the address by which the other side calls each. */
export async function aRigWithServers() {
  const rig = await Rig.start();
  const [homeAddress, copyAddress] = [`${rig.network}.100`, `${rig.network}.101`];
  rig.offload('team');
  const [gatewayPort] = rig.addCopy('team', 'copy', copyAddress, {
    ports: [await rig.listen(traffic.serve(), copyAddress)],
  });
  const service = rig.addService('team', 'web', [homeAddress], await rig.listen(traffic.serve(), homeAddress));
  const relayPort = rig.copyService('team', { service });
  const { relay, link, address } = await rig.addRelay('team');
  const ways = {
    'to home': { host: address, port: relayPort, localAddress: copyAddress },
    'to a copy': { host: rig.gatewayAddress, port: gatewayPort },
  };
  return Object.assign(rig, { relay, relayLink: link, ways, copyAddress });
}
