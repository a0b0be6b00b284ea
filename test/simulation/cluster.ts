import { controllerOf } from '../../src/api/objects.ts';
import { Events, Namespaces, Pods } from '../../src/kube/kinds.ts';
import { Link } from './api-server/link.ts';
import { patched } from './api-server/patches.ts';
import { evict } from './api-server/pod-subresources.ts';
import { Refusal, unlessRefused } from './api-server/refusal.ts';
import { RestApi } from './api-server/rest.ts';
import { ApiServer, kindOf } from './api-server/server.ts';
import { named, toMs } from './builders.ts';
import { Grouping } from './grouping.ts';
import { allocateClusterIps } from './stand-ins/cluster-ips.ts';
import { Devices } from './stand-ins/device-allocator.ts';
import { runDeviceDriver } from './stand-ins/device-driver.ts';
import { runDisruptionController } from './stand-ins/disruption-budgets.ts';
import { runGarbageCollectors } from './stand-ins/garbage-collector.ts';
import { runJobController } from './stand-ins/jobs.ts';
import { Kubelets } from './stand-ins/kubelets.ts';
import { NodeUsage } from './stand-ins/node-usage.ts';
import { runReplicaSetController } from './stand-ins/replica-sets.ts';
import { runResourceClaimController } from './stand-ins/resource-claim-controller.ts';
import { runStorageControllers } from './stand-ins/storage.ts';

const RETRY_MS = 1000;

/** One simulated cluster: its API server, the network that leads to it, and the stand-ins that every cluster has. */
export class Cluster {
  /** Given a new object, it returns a promise of that object as the webhooks admit it, if any match. */
  webhooks;
  /** The objects given to `create` that were refused for good, each as `{ object, message }`. */
  refused = [];
  /** On a remote, it is set if Spillway's credential is a confined account's. */
  account;
  /** How many objects are still being admitted. */
  admitting = 0;
  #names = 0;

  constructor(name, clock, random, rules = {}) {
    Object.assign(this, { name, clock, random, rules });
    const server = (this.server = new ApiServer(clock, random));
    this.rest = new RestApi(server);
    this.rest.devicesApi = rules.devicesApi;
    this.link = new Link(clock, random, (request, target, process) => {
      server.actor = process.name;
      try {
        return this.account?.intercept(request, target) ?? this.rest.answer(request, target);
      } finally {
        server.actor = undefined;
      }
    });
    this.usage = new NodeUsage(server);
    this.devices = new Devices(server);
    this.podsByOwner = new Grouping(
      server,
      Pods,
      (pod) => controllerOf(pod)?.kind !== 'Namespace' && controllerOf(pod)?.uid,
    );
    this.kubelets = new Kubelets(this);
    allocateClusterIps(this);
    runJobController(this);
    runReplicaSetController(this);
    runDisruptionController(this);
    runStorageControllers(this);
    runDeviceDriver(this);
    runResourceClaimController(this);
    runGarbageCollectors(this);
  }

  /** Passes the object through the webhooks and stores it. `done` gets the refusal, if there is one. */
  submit(object, done) {
    const store = (admitted) => {
      try {
        this.server.create(kindOf(object), admitted);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        return done(error);
      }
      return done();
    };
    const admission = this.webhooks?.(object);
    if (!admission) return store(object);
    this.admitting++;
    void admission.then(store, done).finally(() => this.admitting--);
  }

  /**
   * Creates the object, and its namespace if need be. It tries again for as long as a webhook is down.
   * Returns the object with its name, which the other methods take.
   */
  create(given) {
    const object = named(
      given,
      () => `${given.kind === 'Node' ? this.name : given.kind.toLowerCase()}-${++this.#names}`,
    );
    const { namespace: name } = object.metadata;
    if (name && !this.server.get(Namespaces, { name })) this.server.create(Namespaces, { metadata: { name } });
    const attempt = () =>
      this.submit(object, (error) => {
        if (error?.status.code === 500) this.clock.after(RETRY_MS, attempt);
        else if (error) this.refused.push({ object, message: error.message });
      });
    attempt();
    return object;
  }

  /** The object's present state, if it exists. */
  get(object) {
    return this.server.get(kindOf(object), object.metadata);
  }

  list(kind, namespace) {
    return this.server.list(kind, namespace);
  }

  /** All pods, or those of one workload. On a remote, that finds the copies of a workload at home. */
  pods(workload) {
    const all = this.list(Pods);
    return workload ? all.filter(({ metadata }) => metadata.labels?.app === workload.metadata.name) : all;
  }

  /** All events, or those about objects of this one's name. */
  events(object) {
    const all = this.list(Events, object?.metadata.namespace);
    return object ? all.filter(({ involvedObject }) => involvedObject.name === object.metadata.name) : all;
  }

  /** Applies a merge patch, if the object exists. */
  patch(object, patch) {
    const present = this.get(object);
    return present && this.server.update(kindOf(object), patched(present, patch));
  }

  scale(workload, replicas) {
    this.patch(workload, { spec: { replicas } });
  }

  delete(object, gracePeriodSeconds) {
    if (this.get(object)) this.server.delete(kindOf(object), object.metadata, { gracePeriodSeconds });
  }

  deleteNamespace(name) {
    this.delete({ kind: 'Namespace', metadata: { name } });
  }

  /** Returns whether the pod's disruption budget allowed it. */
  evict(pod) {
    const attempt = () => {
      evict(this.server, pod.metadata);
      return true;
    };
    return unlessRefused(attempt) ?? false;
  }

  /** Cuts Spillway off from this cluster, whose own controllers go on. The mode is `refused` or `silent`. */
  disconnect(mode = 'refused') {
    this.link.setOutage(mode);
  }

  /** Takes the API server down, and brings it back after a while with the content of `server.snapshot()`. */
  restore(snapshot, { downFor = '3s', isBumped = false } = {}) {
    this.disconnect();
    this.clock.after(toMs(downFor), () => {
      this.server.restore(snapshot, { isBumped });
      this.reconnect();
    });
  }

  reconnect() {
    if (this.link.outage) this.link.setOutage(undefined);
  }
}
