import { expect } from 'chai';
import type { Pod } from '../../src/api/objects.ts';
import { extenderApp } from '../../src/extender/app.ts';
import { LeaderLink } from '../../src/extender/forwarding.ts';
import { Verbs } from '../../src/extender/verbs.ts';
import { reservationKeyOf } from '../../src/scheduler/protocol.ts';
import { httpServer, listen } from '../../src/serving/listen.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { admitPod } from '../../src/webhook/pods.ts';
import { aPolicy } from '../support/builders.ts';
import { Clusters, hasExtender, silent } from '../support/clusters.ts';
import { aHomeClass } from '../support/volumes.ts';
import { namespacesOf } from './world.ts';

/** The home namespace whose remote namespace has that name. */
export const homeNamespaceOf = (remoteNamespace: string) => remoteNamespace.replace('own', 'at-home');

/** Spillway's extender on a loopback port. Its home is fed by hand, and its one remote is the oracle's cluster. */
export class Extender {
  readonly #clusters = new Clusters();
  #port = 0;

  constructor(slots: number) {
    const clusters = this.#clusters;
    clusters.setRemote('east', [], { podSecurity: 'Privileged' });
    for (let slot = 0; slot < slots; slot++) {
      const { own } = namespacesOf(slot);
      const mapping = { namespaceMappingStrategy: 'SelectedName', remoteNamespaceName: own } as const;
      clusters.put(
        clusters.home.policies,
        aPolicy({ namespace: homeNamespaceOf(own), podOffloadingStrategy: 'Remote', ...mapping }),
      );
    }
    clusters.elect();
  }

  get cache() {
    return this.#clusters.cache('east');
  }

  /** Gives home a claim that stands for the remote's: one that is mapped to it, or one to provision in its class. */
  offer({ metadata: { namespace, name }, spec }, isMapped: boolean): void {
    const clusters = this.#clusters;
    const { policies, storage } = clusters.home;
    const policy = clusters.home.policyOf(homeNamespaceOf(namespace));
    const volumeClaims = isMapped ? [{ name }] : [];
    clusters.put(policies, { ...policy, spec: { ...policy.spec, volumeClaims } });
    if (isMapped) return;
    clusters.put(storage.classes, aHomeClass(spec.storageClassName, spec.storageClassName));
    clusters.put(storage.claims, { metadata: { namespace: homeNamespaceOf(namespace), name, uid: name }, spec });
  }

  async listen(signal: AbortSignal): Promise<void> {
    const { home, scheduler } = this.#clusters;
    const app = extenderApp(new Verbs(home, new LeaderLink({ scheduler: () => scheduler })), new Metrics(), silent);
    this.#port = await listen('the extender', httpServer(app), { host: '127.0.0.1', port: 0 }, signal);
  }

  /** Takes the pod through the webhook and `/filter`, as if written for its home namespace, and frees its room again. */
  async filter(remotePod: Pod): Promise<{ nodeName?: string; message?: string }> {
    const { home, scheduler, faults } = this.#clusters;
    const own = remotePod.metadata.namespace!;
    const given = JSON.parse(JSON.stringify(remotePod).replaceAll(own, homeNamespaceOf(own)));
    const { pod } = admitPod(given, home.eligibilityOf(given), { nowMs: 0, hasExtender });
    const body = JSON.stringify({ Pod: pod, NodeNames: ['spillway-east'] });
    const response = await fetch(`http://127.0.0.1:${this.#port}/filter`, { method: 'POST', body });
    const reply = await response.json();
    expect([response.status, reply.Error, faults]).to.deep.equal([200, '', []]);

    const { reservations } = scheduler;
    const nodeName = reservations.get(reservationKeyOf(pod))?.occupant?.nodeName;
    scheduler.reconsider(reservationKeyOf(pod));
    expect(reply.NodeNames, 'the nodes that pass').to.deep.equal(nodeName ? ['spillway-east'] : []);
    return { nodeName, message: reply.FailedAndUnresolvableNodes['spillway-east'] };
  }
}
