import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { Nodes, WebhookConfigurations } from '../../src/kube/kinds.ts';
import { aPod, selecting } from '../support/builders.ts';
import type { Lab } from '../support/lab.ts';
import { aTenant, labWith } from '../support/offloading.ts';

const NAMES = ['home-1', 'spillway-east', 'spillway-west'];

describe("Spillway's endpoints", () => {
  let lab: Lab;
  let namespace: string;
  let origins: Record<string, string>;
  let ca: Buffer;
  let pid: number | undefined;

  before(async () => {
    lab = await labWith({ home: { labels: { disk: 'hdd' } }, east: { labels: { disk: 'ssd' } }, west: {} });
    ({ namespace } = await aTenant(lab, {
      preference: 'RemoteFirst',
      clusterSelector: selecting('spillway.dev/cluster', 'east'),
    }));
    const own = lab.info().spillway!;
    const { clientConfig } = (await lab.home.client.get(WebhookConfigurations, { name: 'spillway' }))!.webhooks![0]!;
    origins = { extender: own.extenderUrl, operations: own.metricsUrl, webhook: clientConfig.url! };
    ca = Buffer.from(clientConfig.caBundle!, 'base64');
    pid = own.pid;
  });

  async function send(server: string, path: string, body: unknown, options = {}) {
    const url = new URL(path, origins[server]);
    const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, {
      method: 'POST',
      ca,
      agent: false,
      ...options,
    });
    request.end(typeof body === 'string' ? body : JSON.stringify(body));
    const [response] = await once(request, 'response');
    return { status: response.statusCode, reply: JSON.parse(await text(response)) };
  }

  const wholeNodes = async () => ({ items: await lab.home.client.list(Nodes) });
  const spellings = { capitalised: (key: string) => key, 'lower-case': (key: string) => key.toLowerCase() };

  for (const [spelling, spell] of Object.entries(spellings)) {
    for (const mode of ['NodeNames', 'Nodes']) {
      async function ask(verb: string, options = {}) {
        const nodes = mode === 'Nodes' ? await wholeNodes() : NAMES;
        const body = { Pod: aPod({ namespace, ...options }), Nodes: null, NodeNames: null, [mode]: nodes };
        const spelled = Object.fromEntries(Object.entries(body).map(([key, value]) => [spell(key), value]));
        const { status, reply } = await send('extender', verb, spelled);
        expect(status, JSON.stringify(reply)).to.equal(200);
        return reply;
      }

      it(`filters ${mode} with ${spelling} keys`, async () => {
        const reply = await ask('/filter', { nodeSelector: { disk: 'ssd' } });
        expect(reply.FailedAndUnresolvableNodes['spillway-west']).to.include('clusterSelector');
        expect(reply.Error).to.equal('');
        if (mode === 'NodeNames') {
          // Given names only, the scheduler has already judged the physical nodes.
          expect(reply).to.deep.include({ NodeNames: ['home-1', 'spillway-east'], Nodes: null });
        } else {
          expect(reply.Nodes.items.map((node: { metadata: { name: string } }) => node.metadata.name)).to.deep.equal([
            'spillway-east',
          ]);
          expect(reply.FailedAndUnresolvableNodes['home-1']).to.include('disk');
        }
      });

      it(`prioritizes ${mode} with ${spelling} keys`, async () => {
        expect(await ask('/prioritize')).to.deep.equal(
          NAMES.map((Host) => ({ Host, Score: Host === 'spillway-east' ? 10 : 0 })),
        );
      });
    }
  }

  describe('given a malformed request', () => {
    afterEach(async () => {
      expect((await fetch(new URL('/readyz', origins.operations))).status).to.equal(200);
      expect(lab.info().spillway!.pid).to.equal(pid);
    });

    type Fault = [name: string, body: unknown, status: number, cause: RegExp, options?: object];
    const anyBody: Fault[] = [
      ['broken JSON', '{"Pod": ', 400, /not valid JSON/],
      ['no body', '', 400, /Pod|request|top level/],
      ['a list', [], 400, /object/],
      ['deep nesting', '['.repeat(1000), 400, /nested more than/],
      ['too large a body', '', 413, /larger than \d+ MiB/, { headers: { 'content-length': 2 ** 30 } }],
      ['an unknown encoding', {}, 415, /encoding/, { headers: { 'content-encoding': 'rot13' } }],
      ['the wrong method', '', 405, /takes POST/, { method: 'GET' }],
    ];
    const extender: Fault[] = [
      ['no pod', { NodeNames: NAMES }, 400, /Pod is missing/],
      ['no nodes', { Pod: aPod() }, 400, /NodeNames or Nodes is missing/],
      ['a pod with no spec', { Pod: { metadata: {} }, NodeNames: NAMES }, 400, /Pod\.spec/],
      ['a bad quantity', { Pod: aPod({ cpu: 'lots' }), NodeNames: NAMES }, 400, /requests\.cpu.*not a quantity/],
      ['names that are not text', { Pod: aPod(), NodeNames: [1] }, 400, /list of strings/],
      ['a null node', { Pod: aPod(), Nodes: { items: [null] } }, 400, /Nodes\.items\[0\]/],
    ];
    const request = { uid: '1', operation: 'CREATE', namespace: 'default', object: aPod() };
    const review: Fault[] = [
      ['no request', {}, 400, /not an AdmissionReview: request/],
      ['a bad namespace', { request: { ...request, namespace: 'No Such' } }, 400, /request\.namespace/],
    ];
    const podReview: Fault[] = [
      ['a null pod', { request: { ...request, object: null } }, 400, /request\.object/],
      ['an update with no old pod', { request: { ...request, operation: 'UPDATE' } }, 400, /request\.oldObject/],
    ];
    const readOnly: Fault[] = [['the wrong method', '{', 405, /takes GET/]];
    const unknown: Fault[] = [['an unknown path', {}, 404, /there is no \/nothing; the routes are/]];
    const servers = {
      extender: { '/filter': [...anyBody, ...extender], '/prioritize': [...anyBody, ...extender], '/nothing': unknown },
      webhook: {
        '/pods': [...anyBody, ...review, ...podReview],
        '/policies': [...anyBody, ...review],
        '/nothing': unknown,
      },
      operations: { '/metrics': readOnly, '/healthz': readOnly, '/readyz': readOnly, '/nothing': unknown },
    };

    for (const [server, paths] of Object.entries(servers)) {
      for (const [path, faults] of Object.entries(paths)) {
        for (const [name, body, expected, cause, options] of faults) {
          it(`${server} ${path} answers ${name} with ${expected}`, async () => {
            const { status, reply } = await send(server, path, body, options);
            expect(reply.Error).to.match(cause);
            expect(status).to.equal(expected);
          });
        }
      }
    }
  });
});
