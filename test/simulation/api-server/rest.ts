import { DEVICES_API } from '../../../src/api/devices.ts';
import { keyOf } from '../../../src/api/objects.ts';
import { patched } from './patches.ts';
import { bind, evict } from './pod-subresources.ts';
import { forbidden, invalid, Refusal } from './refusal.ts';
import { selecting } from './selectors.ts';
import { Watch } from './watch.ts';

const PATH =
  /^\/(?:api\/v1|apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+)(?=\/(?!status$)))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;
const SUCCESS = JSON.stringify({ kind: 'Status', apiVersion: 'v1', status: 'Success', code: 201 });

/** What a request is about: `{ plural, namespace, name, subresource, query }`. */
export function targetOf({ path }) {
  const [route, search] = path.split('?');
  const [, namespace, plural, name, subresource] = PATH.exec(route) ?? [];
  const query = search ? Object.fromEntries(new URLSearchParams(search)) : {};
  return { plural, namespace, name: name && decodeURIComponent(name), subresource, query };
}

export const refusing = ({ status }) => ({ code: status.code, text: JSON.stringify(status) });

/** The HTTP face of an API server. It answers a request with `{ code, text }`, or with `{ code, watch }`. */
export class RestApi {
  /** Clients must not depend on the order of a list, although a real server sorts it by key. */
  shufflesLists = false;
  /** A server may return fewer items than were asked for. */
  longestPage = Infinity;
  /** With `absent`, the kinds of resource.k8s.io are not served. With `forbidden`, no client may use them. */
  devicesApi;
  #server;
  /** The rest of each list that has not been read to its end, by its continue token. */
  #unread = new Map();

  constructor(server) {
    this.#server = server;
  }

  answer(request, target = targetOf(request)) {
    try {
      if (request.path === '/version') return { code: 200, text: '{"gitVersion":"v1.34.0"}' };
      const table = this.#server.table(target);
      const isAboutDevices = table?.kind.apiVersion === DEVICES_API;
      if (!table || (isAboutDevices && this.devicesApi === 'absent'))
        throw new Refusal(404, 'NotFound', 'the server could not find the requested resource');
      if (isAboutDevices && this.devicesApi === 'forbidden')
        throw forbidden(target.plural, target.name ?? '', 'the credential has no right to this kind');
      return request.method === 'GET' ? this.#read(table, request, target) : this.#write(table, request, target);
    } catch (error) {
      if (error instanceof Refusal) return refusing(error);
      throw error;
    }
  }

  #read(table, { headers }, target) {
    const { namespace, name, query } = target;
    const isMetadataOnly = !!headers?.accept?.includes('as=PartialObjectMetadata');
    const textOf = (revision) => (isMetadataOnly ? revision.metadataText : revision.text);
    if (name) {
      this.#server.require(table.kind, target);
      return { code: 200, text: textOf(table.get(target)) };
    }
    const isSelected = selecting(namespace, query);
    if (query.watch) return { code: 200, watch: new Watch(this.#server, table, { isSelected, isMetadataOnly, query }) };

    const list = query.continue ? this.#unread.get(query.continue) : this.#snapshot(table.all(namespace), isSelected);
    if (!list) throw new Refusal(410, 'Expired', 'The provided continue parameter is too old');
    this.#unread.delete(query.continue);
    const page = list.revisions.splice(0, query.limit ? Math.min(Number(query.limit), this.longestPage) : Infinity);
    const token = list.revisions.length > 0 ? this.#server.random.hex(16) : undefined;
    if (token) this.#unread.set(token, list);
    const metadata = JSON.stringify({ resourceVersion: String(list.version), continue: token });
    return {
      code: 200,
      text: `{"kind":"${table.kind.kind}List","metadata":${metadata},"items":[${page.map(textOf).join()}]}`,
    };
  }

  #snapshot(all, isSelected) {
    const { random, version } = this.#server;
    const selected = all.filter(({ object }) => isSelected(object));
    const byKey = (first, second) => (keyOf(first.object.metadata) < keyOf(second.object.metadata) ? -1 : 1);
    return { version, revisions: this.shufflesLists ? random.shuffled(selected) : selected.sort(byKey) };
  }

  #write(table, { method, headers, body: text }, { namespace, name, subresource, query }) {
    const [server, { kind }, ref] = [this.#server, table, { namespace, name }];
    const body = text ? JSON.parse(text) : {};
    const options = { subresource, dryRun: query.dryRun === 'All' };
    const showing = (code, object) => {
      const stored = table.get(object.metadata);
      return { code, text: stored?.object === object ? stored.text : JSON.stringify(object) };
    };
    if (method === 'DELETE') return showing(200, server.delete(kind, ref, { ...options, ...body }));
    if (method === 'PATCH') return showing(200, this.#patch(kind, ref, body, headers['content-type'], options));
    if (namespace) body.metadata.namespace = namespace;
    if (method === 'PUT') return showing(200, server.update(kind, body, options));
    if (!subresource) return showing(201, server.create(kind, body, options));
    if (subresource === 'binding') bind(server, body.metadata, body.target.name);
    else if (subresource === 'eviction') evict(server, ref, body.deleteOptions);
    else throw new Refusal(404, 'NotFound', 'the server could not find the requested resource');
    return { code: 201, text: SUCCESS };
  }

  /** Field managers are not tracked, so an apply creates the object or is merged into it. */
  #patch(kind, ref, patch, type, options) {
    const server = this.#server;
    if (type.includes('apply') && !server.get(kind, ref)) return server.create(kind, patch, options);
    const old = server.require(kind, ref);
    const object = patched(old, patch, type.includes('strategic'));
    if (object.metadata.uid !== old.metadata.uid)
      throw invalid(kind.kind, ref.name, 'metadata.uid: Invalid value: field is immutable');
    return server.update(kind, object, options);
  }
}
