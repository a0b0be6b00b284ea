import { namespaceOf, type KubeObject, type Pod } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { ConfigMaps, Secrets } from '../kube/kinds.ts';
import { describeMissing, requiredKeysIn } from '../translation/references.ts';
import { impossibleReferenceOf, dependenciesOf, type Dependency } from './dependencies/dependency.ts';

type Data = KubeObject & { data?: object; binaryData?: object };

/** No cache holds keys, so the object is read. It has no list of keys if it does not exist. */
async function keysOf(
  homeClient: KubeClient,
  { kind, name }: Dependency,
  namespace: string,
): Promise<Set<string> | undefined> {
  const ref = { namespace, name };
  const found: Data | undefined = await (kind === 'Secret'
    ? homeClient.get(Secrets, ref)
    : homeClient.get(ConfigMaps, ref));
  return found && new Set(Object.keys({ ...found.data, ...found.binaryData }));
}

/** The first of these pods of one namespace that could not start for want of a Secret, a ConfigMap or a key, and why. */
export async function missingDataAmong(
  homeClient: KubeClient,
  pods: Pod[],
): Promise<{ pod: Pod; cause: string } | undefined> {
  const known = new Map<string, Set<string>>();
  for (const pod of pods) {
    const impossible = impossibleReferenceOf(pod);
    if (impossible) return { pod, cause: describeMissing(impossible) };
    const requiredKeysOf = requiredKeysIn(pod.spec);
    for (const need of dependenciesOf(pod, '').filter(({ optional, tokensOf }) => !optional && !tokensOf)) {
      const { kind, name } = need;
      const keys = known.get(need.key) ?? (await keysOf(homeClient, need, namespaceOf(pod)));
      if (!keys) {
        const cause = `the ${kind} ${name} does not exist at home, so the pod could not start: create it, or mark it optional`;
        return { pod, cause };
      }
      known.set(need.key, keys);
      const key = requiredKeysOf(need).find((each) => !keys.has(each));
      if (!key) continue;
      const cause = `the ${kind} ${name} has no key ${key}, so the pod could not start: add it, or mark it optional`;
      return { pod, cause };
    }
  }
  return undefined;
}
