import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Pod } from '../api/objects.ts';
import { refusalOf, type KubeClient } from '../kube/client.ts';
import { replyOf } from '../kube/http-transport.ts';
import { pathOf, Pods } from '../kube/kinds.ts';
import { BadRequest } from '../serving/requests.ts';

const HANDSHAKE_MS = 30_000;
const LOG_OPTIONS = [
  'follow',
  'previous',
  'timestamps',
  'sinceSeconds',
  'sinceTime',
  'tailLines',
  'limitBytes',
  'stream',
];
/** The kubelet's names for a stream's options, and the API server's. */
const STREAM_OPTIONS = {
  input: 'stdin',
  output: 'stdout',
  error: 'stderr',
  tty: 'tty',
  command: 'command',
  port: 'ports',
};
const isUpgradeHeader = (name: string) =>
  /^(connection|upgrade|x-stream-protocol-version|sec-websocket-.*)$/.test(name);

export interface Target {
  client: KubeClient;
  copy: Pod;
  container: string | undefined;
  query: URLSearchParams;
}

export async function relayLogs({ client, copy, container, query }: Target, response: ServerResponse): Promise<void> {
  const options = Object.fromEntries(LOG_OPTIONS.map((name) => [name, query.get(name) ?? undefined]));
  const logs = await client.open({
    path: pathOf(Pods, copy.metadata, 'log'),
    query: { ...options, container },
    accept: '*/*',
    endless: true,
  });
  response.writeHead(200, { 'content-type': 'text/plain' }).flushHeaders();
  // Whichever side goes away takes the other with it, and there is nobody left to tell.
  await pipeline(logs, response).catch(() => {});
}

/** Passes the upgrade on to the remote's API server and joins the two sockets, whatever protocol they then speak. */
export async function relayStream(
  subresource: 'exec' | 'attach' | 'portforward',
  { client, copy, container, query }: Target,
  request: IncomingMessage,
  socket: Duplex,
): Promise<void> {
  const options = new URLSearchParams(container ? { container } : {});
  for (const [given, passed] of Object.entries(STREAM_OPTIONS))
    for (const value of query.getAll(given)) options.append(passed, value);
  const outgoing = await client.transport.begin({
    method: request.method ?? 'POST',
    path: `${pathOf(Pods, copy.metadata, subresource)}?${options.toString()}`,
    headers: Object.fromEntries(Object.entries(request.headersDistinct).filter(([name]) => isUpgradeHeader(name))),
  });
  const cancel = client.clock.after(HANDSHAKE_MS, () =>
    outgoing.destroy(new BadRequest('the remote did not answer in time', 504)),
  );
  const [answer, far] = await new Promise<[IncomingMessage, Duplex]>((resolve, reject) => {
    outgoing.on('error', reject);
    outgoing.on('response', (refusal) => void refusalOf(replyOf(refusal)).then(reject, reject));
    outgoing.on('upgrade', (accepted, upgraded, head) => {
      upgraded.on('error', () => socket.destroy()).unshift(head);
      resolve([accepted, upgraded]);
    });
    outgoing.end();
  }).finally(() => cancel());

  const headers = Object.entries(answer.headers).filter(([name]) => isUpgradeHeader(name));
  socket.write(
    ['HTTP/1.1 101 Switching Protocols', ...headers.map(([name, value]) => `${name}: ${String(value)}`), '', ''].join(
      '\r\n',
    ),
  );
  // A remote that is given up ends its streams, which could otherwise hang for good.
  const { signal } = client;
  await Promise.race([pipeline(far, socket, { signal }), pipeline(socket, far, { signal })]).catch(() => {});
  far.destroy();
  socket.destroy();
}
