import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { isNode, LineCounter, parseAllDocuments, type ScalarTag, type Tags } from 'yaml';
import { z } from 'zod';
import { isMap } from '../api/equality.ts';
import { problemWith } from '../api/pod-schema.ts';

import { messageOf } from '../telemetry/logger.ts';

const MAX_MANIFEST_BYTES = 4 * 2 ** 20;

export type Path = PropertyKey[];

/** One object of a file. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  object: Record<string, unknown>;
  /** The file and the line of a field, or of the nearest field around it that the file has. */
  locate: (path?: Path) => string;
}

const OCTAL: ScalarTag = {
  tag: 'tag:yaml.org,2002:int',
  default: true,
  test: /^0o[0-7]+$/,
  resolve: (text) => Number(text),
};

/** Kubernetes reads YAML 1.1, except that dates, `12:30`, `.` and `e3` stay text, and `0o644` is a number. */
function kubernetesTags(tags: Tags): Tags {
  const kept = tags.flatMap((tag): Tags => {
    if (typeof tag === 'string' || tag.collection) return [tag];
    if (tag.format === 'TIME' || tag.tag.endsWith(':timestamp')) return [];
    const isFloat = tag.test && tag.tag.endsWith(':float');
    return [isFloat ? { ...tag, test: new RegExp(`(?=^[-+]?\\.?\\d)${tag.test?.source}`) } : tag];
  });
  return [...kept, OCTAL];
}

export function valueAt(value: unknown, path: Path): unknown {
  return path.reduce((at, key) => (at as Record<PropertyKey, unknown> | undefined)?.[key], value);
}

/** Throws the first thing wrong with a part of the object, by its line and field. */
export function check(manifest: Pick<Manifest, 'object' | 'locate'>, schema: z.ZodType, root: Path = []): void {
  const value = valueAt(manifest.object, root);
  const issue = schema.safeParse(value).error?.issues[0];
  if (!issue) return;
  const found = valueAt(value, issue.path);
  const needsQuotes =
    issue.code === 'invalid_type' && issue.expected === 'string' && ['number', 'boolean'].includes(typeof found);
  const problem = problemWith(schema, value, root.join('.'))?.replace(
    /Invalid input: expected \w+, received undefined$/,
    'is missing',
  );
  const fix = needsQuotes ? `. Kubernetes reads it as ${JSON.stringify(found)}, not as text: put it in quotes` : '';
  throw new Error(`${manifest.locate([...root, ...issue.path])}: ${problem}${fix}`);
}

const header = z.object({ apiVersion: z.string(), kind: z.string() });
const list = z.object({ items: z.array(z.looseObject({})).optional() });

function objectsIn(value: unknown, locate: Manifest['locate'], defaults = {}): Manifest[] {
  if (!isMap(value))
    throw new Error(`${locate()}: this is not a Kubernetes object, which has an apiVersion and a kind`);
  const object: Record<string, unknown> = { ...defaults, ...value };
  check({ object, locate }, header);
  const { apiVersion, kind } = header.parse(object);
  if (!kind.endsWith('List') || (kind !== 'List' && !object.items)) return [{ apiVersion, kind, object, locate }];
  check({ object, locate }, list);
  // The items of a typed list, as the API server returns it, do not repeat their kind.
  const inherited = kind === 'List' ? {} : { apiVersion, kind: kind.replace(/List$/, '') };
  return (list.parse(object).items ?? []).flatMap((item, index) =>
    objectsIn(item, (path = []) => locate(['items', index, ...path]), inherited),
  );
}

/** Every object in YAML or JSON text, with lists opened. As in Kubernetes, a null field is an absent one. */
export function parseManifests(text: string, origin: string): Manifest[] {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number) => `${origin}:${lineCounter.linePos(offset).line}`;
  // Of a key that is repeated, kubectl takes the last.
  const options = {
    version: '1.1',
    schema: 'yaml-1.1',
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: 'error',
  } as const;
  // YAML counts a lone carriage return as a line break, and the parser does not.
  const lines = text.replace(/\r\n?/g, '\n');
  return parseAllDocuments(lines, { ...options, customTags: kubernetesTags, lineCounter }).flatMap((document) => {
    const [error] = document.errors;
    if (error) throw new Error(`${lineAt(error.pos[0])}: not valid YAML or JSON: ${error.message.slice(0, 200)}`);
    const locate = (path: Path = []): string => {
      const node = document.getIn(path, true);
      if (isNode(node) && node.range) return lineAt(node.range[0]);
      return path.length > 0 ? locate(path.slice(0, -1)) : origin;
    };
    let value: unknown;
    try {
      value = JSON.parse(JSON.stringify(document.toJS()), (_, item: unknown) => item ?? undefined);
    } catch (cause) {
      throw new Error(`${locate()}: not valid YAML or JSON: ${messageOf(cause).split('\n')[0]}`, { cause });
    }
    return value === undefined ? [] : objectsIn(value, locate);
  });
}

/** Stops reading at the size limit, so that an endless stream is refused too. */
export async function readManifests(stream: AsyncIterable<Buffer>, origin: string): Promise<Manifest[]> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  let content: string;
  try {
    for await (const chunk of stream) {
      bytes += chunk.length;
      if (bytes > MAX_MANIFEST_BYTES) throw new Error(`it is over the limit of ${MAX_MANIFEST_BYTES / 2 ** 20} MiB`);
      chunks.push(chunk);
    }
    content = new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks));
  } catch (cause) {
    throw new Error(`cannot read ${origin}: ${messageOf(cause)}`, { cause });
  }
  return parseManifests(content, origin);
}

const MANIFEST_NAME = /\.(json|ya?ml)$/;

/** The paths of a folder's manifests, in the order in which kubectl applies them. A link to a folder is not followed. */
async function* manifestsIn(folder: string, isRecursive: boolean): AsyncIterable<string> {
  const entries = await readdir(folder, { withFileTypes: true });
  for (const entry of entries.toSorted((first, second) => (first.name < second.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (!entry.isDirectory() && MANIFEST_NAME.test(entry.name)) yield path;
    else if (entry.isDirectory() && isRecursive) yield* manifestsIn(path, true);
  }
}

/** Every object of a file or of a folder. The size limit is for all of a folder's manifests together. */
export async function readPath(path: string, isRecursive: boolean): Promise<Manifest[]> {
  const paths: string[] = [];
  try {
    if (!(await stat(path)).isDirectory()) return readManifests(createReadStream(path), path);
    let bytes = 0;
    for await (const file of manifestsIn(path, isRecursive)) {
      const found = await stat(file);
      if ((bytes += found.size) > MAX_MANIFEST_BYTES)
        throw new Error(`its manifests are over the limit of ${MAX_MANIFEST_BYTES / 2 ** 20} MiB`);
      if (found.isFile()) paths.push(file);
    }
  } catch (cause) {
    throw new Error(`cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
  if (paths.length === 0)
    throw new Error(
      `${path} holds no .yaml, .yml or .json file${isRecursive ? '' : ': to search its subfolders too, give -R'}`,
    );
  const manifests: Manifest[][] = [];
  for (const file of paths) manifests.push(await readManifests(createReadStream(file), file));
  return manifests.flat();
}
