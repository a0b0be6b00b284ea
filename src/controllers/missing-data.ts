import { namespaceOf, type KubeObject, type Pod } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { ConfigMaps, Secrets } from '../kube/kinds.ts';
import { requiredKeysOf } from '../translation/references.ts';
import { needsOf } from './dependencies/needs.ts';

type Data = KubeObject & { data?: object; binaryData?: object };

/** Why the pod could not start for want of a Secret, a ConfigMap or one of their keys. No cache holds keys, so it reads them. */
export async function missingDataOf(homeClient: KubeClient, pod: Pod): Promise<string | undefined> {
  for (const need of needsOf(pod, '').filter(({ optional, tokensOf }) => !optional && !tokensOf)) {
    const { kind, name } = need;
    const ref = { namespace: namespaceOf(pod), name };
    const found: Data | undefined = await (kind === 'Secret'
      ? homeClient.get(Secrets, ref)
      : homeClient.get(ConfigMaps, ref));
    if (!found)
      return `the ${kind} ${name} does not exist at home, so the pod could not start: create it, or mark it optional`;
    const keys = Object.keys({ ...found.data, ...found.binaryData });
    const key = requiredKeysOf(pod.spec, need).find((each) => !keys.includes(each));
    if (key) return `the ${kind} ${name} has no key ${key}, so the pod could not start: add it, or mark it optional`;
  }
  return undefined;
}
