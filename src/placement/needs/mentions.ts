// The hosts that a pod's variables, commands and arguments mention. None of this depends on which Services exist.
import { boundedKey, Memo } from '../../api/memo.ts';
import { containersOf, namespaceOf, type Container, type Pod } from '../../api/objects.ts';
import { hostsIn, hostsInValue, namesHost, namesOtherThing, type Host } from '../../matching/hosts.ts';

/** Of one pod, and of one Secret or ConfigMap, no more text is searched than this. */
export const MOST_CHARACTERS = 128 * 1024;
/** No more hosts of one pod are looked up than this. */
export const MOST_HOSTS = 4096;

export interface Mention extends Host {
  /** Such as `its variable DATABASE_URL`. */
  where: string;
}

/** A Secret or ConfigMap that a pod takes variables from. */
export interface VariableSource {
  kind: 'Secret' | 'ConfigMap';
  name: string;
  /** The one key that it takes, and the variable that gets it. Without these it takes every key, after the prefix. */
  key?: string;
  variable?: string;
  prefix?: string;
}

/** The hosts in each value of a Secret or ConfigMap, by its key. */
export type HostsByKey = Map<string, Host[]>;

export interface Mentions {
  hosts: Mention[];
  sources: VariableSource[];
}

const NONE: Mentions = { hosts: [], sources: [] };
const REFERENCE = /\$[({]?(\w+)[)}]?/g;
const SERVICE_LINK = /\$[({]?(\w{1,63})_SERVICE_HOST\b/g;

/** The variable's name tells whether a word that stands alone in it is a host. */
function inVariable(variable: string, hosts: Host[]): Mention[] {
  const kept = namesOtherThing(variable)
    ? hosts.filter(({ name, isCertain }) => isCertain || name.includes('.'))
    : hosts;
  const where = `its variable ${variable.slice(0, 100)}`;
  return kept.map(({ name, isCertain }) => ({ name, isCertain: isCertain || namesHost(variable), where }));
}

/** Kubernetes gives every pod the address of each Service of its namespace, in a variable such as `DB_SERVICE_HOST`. */
function serviceLinksIn(text: string, { env = [] }: Container): Host[] {
  const links = [...text.matchAll(SERVICE_LINK)].map(([, link = '']) => link);
  const own = new Set(links.length > 0 ? env.map(({ name }) => name) : []);
  return links
    .filter((link) => link !== 'KUBERNETES' && !own.has(`${link}_SERVICE_HOST`))
    .map((link) => ({ name: link.toLowerCase().replaceAll('_', '-'), isCertain: true }));
}

function sourcesOf({ env = [], envFrom = [] }: Container): VariableSource[] {
  const whole = envFrom.map(({ secretRef, configMapRef, prefix }) => ({ secretRef, configMapRef, prefix }));
  const single = env.map(({ name, valueFrom }) => ({
    secretRef: valueFrom?.secretKeyRef,
    configMapRef: valueFrom?.configMapKeyRef,
    variable: name,
    key: (valueFrom?.secretKeyRef ?? valueFrom?.configMapKeyRef)?.key,
  }));
  return [...whole, ...single].flatMap(({ secretRef, configMapRef, ...rest }) => {
    const name = (secretRef ?? configMapRef)?.name;
    return name ? { kind: secretRef ? 'Secret' : 'ConfigMap', name, ...rest } : [];
  });
}

function search(containers: Container[], namespace: string): Mentions {
  const hosts: Mention[][] = [];
  let left = MOST_CHARACTERS;
  for (const container of containers) {
    const { name, env = [], command = [], args = [] } = container;
    // A name is often put together from the pod's namespace, as in `db.$(POD_NAMESPACE).svc`.
    const holders = new Set(
      env.filter(({ valueFrom }) => valueFrom?.fieldRef?.fieldPath === 'metadata.namespace').map((each) => each.name),
    );
    const searchIn = (whole: string, find: (text: string) => Host[]) => {
      const text = whole.slice(0, left);
      left -= text.length;
      const expanded = text.replace(REFERENCE, (reference, variable: string) =>
        holders.has(variable) ? namespace : reference,
      );
      return [...find(expanded.slice(0, 2 * text.length + 256)), ...serviceLinksIn(text, container)];
    };
    for (const { name: variable, value } of env)
      if (value && left > 0) hosts.push(inVariable(variable, searchIn(value, hostsInValue)));
    const where = `the command of its container ${name}`;
    hosts.push(searchIn([...command, ...args].join(' '), hostsIn).map((host) => ({ ...host, where })));
  }
  return { hosts: hosts.flat().slice(0, MOST_HOSTS), sources: containers.flatMap(sourcesOf) };
}

const byTemplate = new Memo<Mentions>(256);

/** The work is done once for all the pods of one template. */
export function mentionsOf(pod: Pod): Mentions {
  const containers = containersOf(pod.spec).filter(
    ({ env, envFrom, command, args }) => env ?? envFrom ?? command ?? args,
  );
  if (containers.length === 0) return NONE;
  const programs = containers.map(({ name, env, envFrom, command, args }) => [name, env, envFrom, command, args]);
  const namespace = namespaceOf(pod);
  return byTemplate.get(boundedKey(JSON.stringify([namespace, programs])), () => search(containers, namespace));
}

/** The hosts in the values of a Secret or ConfigMap. Short values come first, since long ones are mostly files. */
export function hostsByKeyOf(values: [key: string, value: string][]): HostsByKey {
  let left = MOST_CHARACTERS;
  const searched = values
    .toSorted(([, first], [, second]) => first.length - second.length)
    .filter(([, value]) => (left -= value.length) >= 0);
  return new Map(searched.map(([key, value]) => [key, hostsInValue(value)]));
}

/** What the pod's variables mention by way of this source. */
export function* mentionsFrom(source: VariableSource, hostsByKey: HostsByKey): Iterable<Mention> {
  const { kind, name, key, variable, prefix = '' } = source;
  for (const each of key === undefined ? hostsByKey.keys() : [key]) {
    for (const mention of inVariable(variable ?? prefix + each, hostsByKey.get(each) ?? [])) {
      // To say that a Secret's whole value is a Service's name would show that value, which may be a password.
      if (kind === 'ConfigMap' || mention.isCertain || mention.name.includes('.'))
        yield { ...mention, where: `${mention.where}, from the ${kind} ${name},` };
    }
  }
}
