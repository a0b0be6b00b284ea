// A gateway as the leader sees it: a Lease that lists its carriers. The simulator carries no traffic.
import * as names from '../../../src/api/names.ts';
import { placeKeyOf } from '../../../src/api/tunnel.ts';
import { Leases, Pods, RemoteClusters } from '../../../src/kube/kinds.ts';
import { microTime } from '../../../src/kube/leases.ts';
import { withMetadata } from '../pods.ts';

const RENEW_MS = 2000;

export const isRelay = (pod) => !!pod?.metadata.labels?.[names.RELAY_LABEL];

export class Gateway {
  /** While this is set it writes nothing, as after a crash. */
  isDown = false;
  #world;
  #isRenewing = false;

  constructor(world, address) {
    this.#world = world;
    this.address = address;
    const { clock, home, remotes, random } = world;
    const renew = () => {
      this.#write();
      clock.after(RENEW_MS, renew);
    };
    home.server.on(RemoteClusters, (cluster) => {
      if (cluster?.spec.network !== 'Tunnel' || this.#isRenewing) return;
      this.#isRenewing = true;
      clock.after(random.between(10, 500), renew);
    });
    for (const { server } of remotes)
      server.on(
        Pods,
        (pod, previous) => isRelay(pod ?? previous) && clock.after(random.between(20, 300), () => this.#write()),
      );
  }

  #write() {
    const { home, remotes, clock } = this.#world;
    if (this.isDown || home.link.outage) return;
    const reportOn = (remote) => {
      const relays = remote.link.outage
        ? []
        : remote.list(Pods).filter((pod) => isRelay(pod) && pod.status.phase === 'Running');
      const up = relays.map(({ metadata: { namespace, labels } }) =>
        placeKeyOf({ homeNamespace: labels[names.HOME_NAMESPACE], namespace }),
      );
      return [remote.name, { up: [...new Set(up)], failures: [], connections: 0, bytesToRemote: 0, bytesToHome: 0 }];
    };
    const tunnelled = remotes.filter(({ name }) => this.#world.remoteCluster(name)?.spec.network === 'Tunnel');
    const metadata = {
      namespace: names.DEFAULT_NAMESPACE,
      name: `gateway-${this.address}`,
      labels: { [names.GATEWAY_KEY]: 'true' },
      annotations: { [names.GATEWAY_KEY]: JSON.stringify({ address: this.address, remotes: tunnelled.map(reportOn) }) },
    };
    const spec = { leaseDurationSeconds: 7, renewTime: microTime(clock.nowMs) };
    const earlier = home.server.get(Leases, metadata);
    if (earlier) home.server.update(Leases, { ...withMetadata(earlier, metadata), spec });
    else home.server.create(Leases, { metadata, spec });
  }
}
