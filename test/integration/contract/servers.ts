// The simulator is only as good as its API server, so that one and a real one must pass the same tests.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { ignoring } from '../../../src/kube/errors.ts';
import { ConfigMaps, pathOf, Pods, ServiceAccounts } from '../../../src/kube/kinds.ts';
import { anApiServer } from '../../simulation/api-server/standalone.ts';
import { runDisruptionController } from '../../simulation/stand-ins/disruption-budgets.ts';
import { failureOf } from '../../support/failures.ts';
import { aNamespace, useCluster } from '../cluster.ts';

/** Those of the test that is running. */
export let client, namespace;

/** No node has this name, so no kubelet touches a pod that is bound to it. */
export const NODE = 'absent';
export const HELD = ['example.com/held'];
export const GATES = [{ name: 'example.com/first' }, { name: 'example.com/second' }];
export const DRY_RUN = { dryRun: 'All' };
export const STRATEGIC = { type: 'strategic' };

export const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
export const versionOf = ({ metadata }) => metadata.resourceVersion;

export async function expectRefusal(promise, code, reason) {
  const error = await failureOf(promise);
  expect({ code: error.code, reason: error.reason }, error.message).to.deep.equal({ code, reason });
  return error;
}

export const aMap = (name, metadata = {}) => ({ metadata: { name, namespace, ...metadata }, data: { a: '1' } });
export const createMap = (name = 'map', metadata) => client.create(ConfigMaps, aMap(name, metadata));
export const containers = [{ name: 'main', image: 'work' }];
/** No scheduler has this name, so the pod stays as it is. */
export const aPod = (spec = {}, metadata = {}) => ({
  metadata: { name: 'pod', namespace, labels: { app: 'work' }, ...metadata },
  spec: { containers, schedulerName: 'nobody', ...spec },
});
export const createPod = (spec, metadata) => client.create(Pods, aPod(spec, metadata));
export const read = (kind, { metadata }) => client.get(kind, metadata);
export const patchStatus = (pod, status, metadata) =>
  client.patch(Pods, pod.metadata, { metadata, status }, { ...STRATEGIC, subresource: 'status' });
export const remove = (kind, { metadata }, body) =>
  client.call({ method: 'DELETE', path: pathOf(kind, metadata), body });

export async function createRunningPod(name = 'pod') {
  const pod = await createPod({ nodeName: NODE }, { name });
  return patchStatus(pod, { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
}

const holdsOn = (api) => (title, test) =>
  it(title, () =>
    api.run(async () => {
      client = api.client;
      namespace = await api.newNamespace();
      await test();
    }),
  );

/** `define` gets `holds`, which is its `it`, and `pause`, which lets the server's own kind of time pass. */
export function describeContract(subject, define) {
  describe(`the contract of an API server about ${subject}`, () => {
    describe('in memory', () => {
      const api = {};
      beforeEach(() => {
        const { clock, server, client } = anApiServer();
        runDisruptionController({ clock, server, random: server.random });
        Object.assign(api, {
          client,
          newNamespace: () => aNamespace(client),
          run: (test) => clock.resolve(test()),
          pause: () => new Promise((resolve) => clock.after(20, resolve)),
        });
      });
      define({ holds: holdsOn(api), pause: () => api.pause() });
    });

    describe('for real', () => {
      const home = useCluster();
      const api = { run: (test) => test(), pause: () => sleep(20) };

      /** A pod is refused until its service account exists, and this is quicker than the controller that makes it. */
      api.newNamespace = async () => {
        const namespace = await aNamespace(home.client);
        await home.client.create(ServiceAccounts, { metadata: { namespace, name: 'default' } }).catch(ignoring(409));
        return namespace;
      };
      before(() => (api.client = home.client));
      define({ holds: holdsOn(api), pause: () => api.pause() });
    });
  });
}
