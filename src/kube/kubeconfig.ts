import { readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { format } from 'node:url';
import { parseAllDocuments, YAMLParseError } from 'yaml';
import { z } from 'zod';
import { messageOf } from '../telemetry/logger.ts';
import { CredentialError } from './errors.ts';

const text = z.string().nullish();
const name = z.coerce.string();
/** kubectl takes `host:port` too. */
const server = z.preprocess(
  (given) => (typeof given === 'string' && /^[^/\s]+:\d+$/.test(given) ? `https://${given}` : given),
  z.url({ protocol: /^https?$/ }),
);
const clusterSchema = z.looseObject({
  server,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'proxy-url': text,
  'tls-server-name': text,
  extensions: z.array(z.object({ name, extension: z.unknown() })).nullish(),
});
const execSchema = z.looseObject({
  command: z.string(),
  args: z.array(name).nullish(),
  env: z.array(z.object({ name, value: name })).nullish(),
  apiVersion: text,
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: z.boolean().nullish(),
});
const userSchema = z.looseObject({
  token: text,
  tokenFile: text,
  username: name.nullish(),
  password: name.nullish(),
  as: name.nullish(),
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  /** kubectl does not know this name for `tokenFile`, but the JavaScript client does. */
  'token-file': text,
  exec: execSchema.nullish(),
  'as-uid': text,
  'as-groups': z.array(name).nullish(),
  'as-user-extra': z.record(z.string(), z.array(name)).nullish(),
});
const contextSchema = z.object({ cluster: name, user: name.nullish(), namespace: name.nullish() });
const fileSchema = z.object({
  'current-context': name.nullish(),
  clusters: z.array(z.object({ name, cluster: z.looseObject({}) })).nullish(),
  users: z.array(z.object({ name, user: z.looseObject({}).nullish() })).nullish(),
  contexts: z.array(z.object({ name, context: contextSchema })).nullish(),
});

/** What a client takes from the process that it runs in, as kubectl does. */
export interface Environment {
  /** They name the proxy, and are passed to an exec plugin. */
  variables: Record<string, string | undefined>;
  hasTerminal: boolean;
  /** Shows what an exec plugin writes to its standard error, such as the address at which to log in. */
  show?: (text: string) => void;
}

/** One context of a kubeconfig, under the file's own field names, with absolute paths. */
export interface Access {
  cluster: z.infer<typeof clusterSchema>;
  user: z.infer<typeof userSchema>;
  namespace?: string;
  environment?: Environment;
}

export interface KubeconfigSource {
  /** What to call it in a message. Relative paths inside it start from this one's folder. */
  origin: string;
  content: string;
}

function checked<T>(schema: z.ZodType<T>, value: unknown, origin: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  throw new CredentialError(
    `${origin} is not a valid kubeconfig: ${issue?.path.join('.') || 'top level'}: ${issue?.message}`,
  );
}

function parseFile({ origin, content }: KubeconfigSource) {
  try {
    // Like kubectl, this reads the first document only.
    const [document] = parseAllDocuments(content, { logLevel: 'error' });
    if (document?.errors[0]) throw document.errors[0];
    return { origin, ...checked(fileSchema, document?.toJS() ?? {}, origin) };
  } catch (error) {
    if (error instanceof CredentialError) throw error;
    // The parser's own message quotes the line, which may hold a token.
    const where = error instanceof YAMLParseError ? ` at line ${error.linePos?.[0].line}` : '';
    throw new CredentialError(`${origin} is not a valid kubeconfig: bad YAML${where}`);
  }
}

/** Merges as kubectl does: the first file to define a name wins. */
export function selectContext(sources: KubeconfigSource[], wanted?: string): Access {
  const files = sources.map(parseFile);
  const origins = files.map((file) => file.origin).join(', ');
  const contexts = files.flatMap((file) => file.contexts ?? []);
  const contextName = wanted ?? files.find((file) => file['current-context'])?.['current-context'];
  const context = contexts.find((entry) => entry.name === contextName)?.context;
  if (!context) {
    const problem = contextName ? `has no context "${contextName}"` : 'sets no current-context';
    throw new CredentialError(
      `${origins} ${problem}; its contexts are: ${contexts.map((c) => c.name).join(', ') || 'none'}`,
    );
  }
  const first = <T extends { name: string }>(what: string, entryName: string, of: (file: (typeof files)[0]) => T[]) => {
    const found = files.flatMap((file) => of(file).map((entry) => ({ ...entry, origin: file.origin })));
    const entry = found.find((candidate) => candidate.name === entryName);
    if (!entry)
      throw new CredentialError(`${origins} has no ${what} "${entryName}", which context "${contextName}" names`);
    return entry;
  };
  const from = (origin: string, path: string | null | undefined) => (path ? resolve(dirname(origin), path) : undefined);

  const clusterEntry = first('cluster', context.cluster, (file) => file.clusters ?? []);
  const cluster = checked(clusterSchema, clusterEntry.cluster, clusterEntry.origin);
  cluster['certificate-authority'] = from(clusterEntry.origin, cluster['certificate-authority']);

  const userEntry = context.user ? first('user', context.user, (file) => file.users ?? []) : undefined;
  const userOrigin = userEntry?.origin ?? origins;
  const user = checked(userSchema, userEntry?.user ?? {}, userOrigin);
  user.tokenFile ??= user['token-file'];
  for (const field of ['tokenFile', 'client-certificate', 'client-key'] as const)
    user[field] = from(userOrigin, user[field]);
  if (user.exec?.command.includes('/')) user.exec.command = resolve(dirname(userOrigin), user.exec.command);
  return { cluster, user, namespace: context.namespace ?? undefined };
}

export function readKubeconfigs(paths: string[], context?: string): Access {
  const read = (origin: string) => {
    try {
      return { origin, content: new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(origin)) };
    } catch (error) {
      throw new CredentialError(`cannot read the kubeconfig ${origin}: ${messageOf(error)}`);
    }
  };
  return selectContext(paths.map(read), context);
}

export const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

export function inClusterAccess(host: string, port: string): Access {
  return {
    cluster: {
      server: format({ protocol: 'https', hostname: host, port }),
      'certificate-authority': join(SERVICE_ACCOUNT_DIR, 'ca.crt'),
    },
    user: { tokenFile: join(SERVICE_ACCOUNT_DIR, 'token') },
    namespace: readFileSync(join(SERVICE_ACCOUNT_DIR, 'namespace'), 'utf8').trim(),
  };
}

/** A whole kubeconfig with this one context. */
export function kubeconfigOf({ cluster, user, namespace }: Access, contextName: string): object {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': contextName,
    clusters: [{ name: contextName, cluster }],
    users: [{ name: contextName, user }],
    contexts: [{ name: contextName, context: { cluster: contextName, user: contextName, namespace } }],
  };
}
