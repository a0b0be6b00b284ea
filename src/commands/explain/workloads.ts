import {
  isFinished,
  namespaceOf,
  type KubeObject,
  type Labels,
  type LabelSelector,
  type Pod,
} from '../../api/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { kindOf, Pods, type Kind } from '../../kube/kinds.ts';
import { matchesSelector } from '../../matching/selectors.ts';
import { parseManifests } from '../manifests.ts';
import { needing } from '../permissions.ts';
import { inputOf, type Subject } from './subjects.ts';
import { WORKLOAD_KINDS } from './templates.ts';

const SHORT_NAMES = new Map(
  Object.entries({
    po: 'Pod',
    deploy: 'Deployment',
    rs: 'ReplicaSet',
    sts: 'StatefulSet',
    ds: 'DaemonSet',
    cj: 'CronJob',
    rc: 'ReplicationController',
  }),
);

/** Reads `NAME` or `KIND/NAME` as kubectl does, such as `job/train` or `deployment.apps/web`. */
export function parseReference(text: string): { kind: Kind; name: string } {
  const parts = text.split('/');
  const [type = '', name = ''] = parts.length === 1 ? ['pod', text] : parts;
  const [word = '', ...group] = type.toLowerCase().split('.');
  const kind = [...WORKLOAD_KINDS]
    .map(([each, { apiVersion }]) => kindOf(apiVersion, each))
    .filter(({ apiVersion }) => group.length === 0 || apiVersion.startsWith(`${group.join('.')}/`))
    .find((each) => [each.kind.toLowerCase(), each.plural].includes(word) || each.kind === SHORT_NAMES.get(word));
  if (kind && name && parts.length <= 2) return { kind, name };
  throw new Error(
    `${text} is not a pod's name, nor a workload such as job/NAME: give the namespace with -n, or pipe "kubectl get -o yaml" to "-f -"`,
  );
}

/** A workload in the cluster, as if it had been given in a file. */
export function subjectOfStored(object: KubeObject): Subject {
  const origin = `${object.kind} ${object.metadata.name}`;
  const manifests = parseManifests(JSON.stringify(object), origin);
  return inputOf(manifests, origin, { fallback: namespaceOf(object) }).subjects[0] as Subject;
}

/** A workload in the cluster, and its unfinished pods. */
export async function readWorkload(
  client: KubeClient,
  kind: Kind,
  { namespace, name }: { namespace: string; name: string },
): Promise<{ subject: Subject; live: Pod[] }> {
  const found = await needing('get', kind, namespace, client.get(kind, { namespace, name }));
  if (!found) throw new Error(`there is no ${kind.kind} ${name} in the namespace ${namespace}`);
  const subject = subjectOfStored({ ...found, apiVersion: kind.apiVersion, kind: kind.kind });

  const given = (found as KubeObject & { spec?: { selector?: object } }).spec?.selector;
  const selector: LabelSelector | undefined =
    kind.kind === 'ReplicationController' ? { matchLabels: given as Labels } : given;
  const pods = selector ? await needing('list', Pods, namespace, client.list(Pods, { namespace })) : [];
  return { subject, live: pods.filter((pod) => !isFinished(pod) && matchesSelector(pod.metadata.labels, selector)) };
}
