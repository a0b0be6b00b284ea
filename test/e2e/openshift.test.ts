import { expect } from 'chai';
import { MANAGEMENT_CORES } from '../../src/api/names.ts';
import type { Node } from '../../src/api/objects.ts';
import { Informer } from '../../src/kube/informer.ts';
import { Namespaces, Nodes } from '../../src/kube/kinds.ts';
import { createLogger } from '../../src/telemetry/logger.ts';
import { concurrently } from '../support/concurrently.ts';
import { succeeds } from '../support/lab-process.ts';
import type { Lab } from '../support/lab.ts';
import { aTenant, labWith } from '../support/offloading.ts';
import { onlyOn } from '../support/policies.ts';
import { eventually } from '../support/waiting.ts';

const annotations = {
  'target.workload.openshift.io/management': '{"effect": "PreferredDuringScheduling"}',
  'resources.workload.openshift.io/main': '{"cpushares": 20}',
};

describe('OpenShift workload partitioning', () => {
  let lab: Lab;
  const watching = new AbortController();
  before(async () => {
    lab = await labWith({ home: { [MANAGEMENT_CORES]: 4000 }, east: {} });
  });
  after(() => watching.abort());

  concurrently({
    'a management pod stays home, unchanged, where its namespace has opted in': async () => {
      const tenant = await aTenant(lab);
      const optIn = { annotations: { 'workload.openshift.io/allowed': 'other,management' } };
      await lab.home.client.patch(Namespaces, { name: tenant.namespace }, { metadata: optIn });
      await tenant.offload(onlyOn('east'));
      await tenant.createPod('managing', { annotations });
      await tenant.createPod('ordinary');
      const { metadata, spec } = await tenant.expectRunsIn('managing', 'home');
      expect([metadata.annotations, spec.affinity]).to.deep.equal([annotations, undefined]);
      await tenant.expectRunsIn('ordinary', 'east');
    },

    'elsewhere it travels, without those annotations': async () => {
      const tenant = await aTenant(lab, onlyOn('east'));
      await tenant.createPod('pod', { annotations: { ...annotations, note: 'kept' } });
      await tenant.expectRunsIn('pod', 'east');
      expect((await tenant.copy('pod')).metadata.annotations)
        .to.include({ note: 'kept' })
        .and.not.have.any.keys(Object.keys(annotations));
    },

    "a virtual node has the cores key at zero from its creation, as home's nodes have it": async () => {
      const name = 'spillway-west';
      const expectKey = (node: Node | undefined) =>
        expect([
          node?.status?.capacity?.[MANAGEMENT_CORES],
          node?.status?.allocatable?.[MANAGEMENT_CORES],
        ]).to.deep.equal(['0', '0']);
      const nodes = new Informer(Nodes, { log: createLogger('silent'), fieldSelector: `metadata.name=${name}` });
      void nodes.run(lab.home.client, watching.signal);
      await eventually(() => expectKey(nodes.get(name)));
      const created = new Promise<Node | undefined>((resolve) =>
        nodes.changes.on((node, previous) => previous ?? resolve(node)),
      );
      const asSpillway = '--as=system:serviceaccount:spillway-system:spillway';
      await succeeds(lab.home.kubectl(['delete', 'node', name, '--wait=false', asSpillway]));
      expectKey(await created);
    },
  });
});
