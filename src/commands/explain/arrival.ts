import { namespaceOf, type KubeObject, type LimitRange, type Pod } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { LimitRanges, PriorityClasses, ServiceAccounts } from '../../kube/kinds.ts';
import { accountOf } from '../../placement/needs/needs.ts';
import { asAdmitted } from '../../placement/remote-admission.ts';
import { joiningGangOfGroup } from '../../webhook/scheduling-groups.ts';
import { needing } from '../permissions.ts';
import { objectsOf, quoted, type ContextObject } from './context.ts';
import { mayPreempt } from './snapshot.ts';

const named = <T extends KubeObject>(objects: T[], name: string) =>
  objects.findLast(({ metadata }) => metadata.name === name);

/** A priority matters here only for preemption, so a user who may not read the class still gets an answer. */
async function withPriority(client: KubeClient, home: HomeCache, pod: Pod, context: ContextObject[]): Promise<Pod> {
  const name = pod.spec.priorityClassName;
  if (!name || !mayPreempt(home)) return pod;
  const found =
    named(objectsOf(context, PriorityClasses), name) ??
    (await client.get(PriorityClasses, { name }).catch(ignoring(403)));
  return found
    ? { ...pod, spec: { ...pod.spec, priority: found.value, preemptionPolicy: found.preemptionPolicy } }
    : pod;
}

/** The API server fills a range's default limit from its maximum, and its default request from that limit or its minimum. */
function asStored({ metadata, spec }: LimitRange): LimitRange {
  const limits = spec?.limits?.map((item) => {
    const limit = quoted({ ...item.max, ...item.default });
    return {
      type: item.type,
      default: limit,
      defaultRequest: quoted({ ...item.min, ...limit, ...item.defaultRequest }),
    };
  });
  return { metadata, spec: { limits } };
}

async function limitRangesIn(client: KubeClient, namespace: string, context: ContextObject[]): Promise<LimitRange[]> {
  const given = objectsOf(context, LimitRanges, namespace).map(asStored);
  const present = await needing('list', LimitRanges, namespace, client.list(LimitRanges, { namespace }));
  return [...given, ...present.filter(({ metadata }) => !named(given, metadata.name))];
}

/**
 * A pod from a file, with what home's API server would add that bears on its place or on the Secrets that leave. The
 * file's other objects take the place of home's namesakes.
 */
export async function asCreated(
  client: KubeClient,
  home: HomeCache,
  pod: Pod,
  context: ContextObject[] = [],
): Promise<Pod> {
  const namespace = namespaceOf(pod);
  const { runtimeClassName, imagePullSecrets } = pod.spec;
  const name = accountOf(pod);
  const ranges = await limitRangesIn(client, namespace, context);
  const created = asAdmitted(
    await withPriority(client, home, joiningGangOfGroup(pod, home), context),
    ranges,
    home.runtimeClasses.get(runtimeClassName ?? ''),
  );
  if (imagePullSecrets?.length) return created;
  const account =
    named(objectsOf(context, ServiceAccounts, namespace), name) ??
    (await needing('get', ServiceAccounts, namespace, client.get(ServiceAccounts, { namespace, name })));
  return { ...created, spec: { ...created.spec, imagePullSecrets: account?.imagePullSecrets } };
}
