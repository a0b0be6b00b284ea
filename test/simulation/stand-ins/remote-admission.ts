// What a remote's admin has set up: a default class, and perhaps a LimitRange, a quota, or a rule against some pods.
import { HOME_NAMESPACE } from '../../../src/api/names.ts';
import { isFinished } from '../../../src/api/objects.ts';
import { Claims, LimitRanges, Namespaces, Pods, ResourceQuotas, StorageClasses } from '../../../src/kube/kinds.ts';
import { add, amountOf, amountsOf, exceeded, requestsOf, storageOf } from '../amounts.ts';
import { forbidden, unlessRefused } from '../api-server/refusal.ts';
import { withMetadata, withoutFinalizer, withSpec } from '../pods.ts';
import { DISK_DRIVER } from './storage.ts';
import { reconciling } from './work-queue.ts';

const AUDIT_FINALIZER = 'simulation.test/audit';
const DEFAULT_CLASS = {
  metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
  provisioner: DISK_DRIVER,
  volumeBindingMode: 'WaitForFirstConsumer',
  allowVolumeExpansion: true,
  reclaimPolicy: 'Delete',
};

function chargeOf(kind, object) {
  if (!object) return {};
  if (kind === Claims) return { storage: storageOf(object), persistentvolumeclaims: 1000 };
  return isFinished(object) ? {} : requestsOf(object);
}

function enforceQuotas(cluster) {
  const { server } = cluster;
  const totals = new Map();
  const usedIn = (namespace) => totals.get(namespace) ?? totals.set(namespace, {}).get(namespace);
  const sync = reconciling(cluster, ResourceQuotas, 50, (quota) => {
    const { hard } = quota.spec;
    const total = usedIn(quota.metadata.namespace);
    const used = Object.keys(hard).map((name) => [name, String((total[name.replace('requests.', '')] ?? 0) / 1000)]);
    server.setStatus(ResourceQuotas, quota, { hard, used: Object.fromEntries(used) });
  });
  server.on(ResourceQuotas, (quota, previous) => quota && quota.spec !== previous?.spec && sync(quota.metadata));
  for (const kind of [Pods, Claims]) {
    server.on(kind, (next, previous) => {
      if (kind === Pods && next && previous && isFinished(next) === isFinished(previous)) return;
      const { namespace } = (next ?? previous).metadata;
      add(add(usedIn(namespace), chargeOf(kind, next)), chargeOf(kind, previous), -1);
      for (const { metadata } of server.list(ResourceQuotas, namespace)) sync(metadata);
    });
  }
  server.admitters.push((kind, object, old) => {
    if (kind !== Claims && (kind !== Pods || old)) return;
    const { namespace, name } = object.metadata;
    for (const { metadata, spec } of server.list(ResourceQuotas, namespace)) {
      const resource = exceeded(
        add(chargeOf(kind, object), chargeOf(kind, old), -1),
        usedIn(namespace),
        amountsOf(spec.hard),
      );
      if (resource) throw forbidden(kind.plural, name, `exceeded quota: ${metadata.name}, limited: ${resource}`);
    }
  });
}

function admitClaim(server, claim) {
  for (const { type, max } of server.list(LimitRanges, claim.metadata.namespace).flatMap(({ spec }) => spec.limits)) {
    if (type !== 'PersistentVolumeClaim' || storageOf(claim) <= amountOf(max.storage)) continue;
    const why = `maximum storage usage per PersistentVolumeClaim is ${max.storage}, but request is ${claim.spec.resources.requests.storage}`;
    throw forbidden(Claims.plural, claim.metadata.name, why);
  }
  return claim.spec.storageClassName ? claim : withSpec(claim, { storageClassName: DEFAULT_CLASS.metadata.name });
}

/** With the rule `podsLingerMs`, a finalizer keeps each pod for that long after its last deletion. */
function holdDeletedPods({ server, clock, rules }) {
  server.admitters.push((kind, pod, old) =>
    kind === Pods && !old && rules.podsLingerMs
      ? withMetadata(pod, { finalizers: [...(pod.metadata.finalizers ?? []), AUDIT_FINALIZER] })
      : undefined,
  );
  server.on(Pods, (pod, previous) => {
    if (
      !rules.podsLingerMs ||
      pod?.metadata.deletionGracePeriodSeconds !== 0 ||
      previous.metadata.deletionGracePeriodSeconds === 0
    )
      return;
    clock.after(rules.podsLingerMs, () => {
      const latest = server.latest(Pods, pod);
      if (latest) server.commit(Pods, withoutFinalizer(latest, AUDIT_FINALIZER));
    });
  });
}

/** The rules are `{ largestClaim, quota, refuses(pod), podsLingerMs }`. The first two apply to each namespace that Spillway makes. */
export function runRemoteAdmission(cluster) {
  const { server, clock, rules } = cluster;
  server.create(StorageClasses, DEFAULT_CLASS);
  server.admitters.push((kind, object, old) => {
    if (kind === Pods && !old && rules.refuses?.(object))
      throw forbidden('pods', object.metadata.name, "ValidatingAdmissionPolicy 'house-rules' denied request");
    return kind === Claims ? admitClaim(server, object) : undefined;
  });
  enforceQuotas(cluster);
  holdDeletedPods(cluster);
  server.on(Namespaces, (namespace, previous) => {
    if (previous || !namespace.metadata.labels[HOME_NAMESPACE]) return;
    const metadata = { namespace: namespace.metadata.name, name: 'house-rules' };
    const limits = [{ type: 'PersistentVolumeClaim', max: { storage: rules.largestClaim } }];
    clock.after(0, () =>
      unlessRefused(() => {
        if (rules.largestClaim) server.create(LimitRanges, { metadata, spec: { limits } });
        if (rules.quota) server.create(ResourceQuotas, { metadata, spec: { hard: rules.quota } });
      }),
    );
  });
}
