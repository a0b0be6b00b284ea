import { expect } from 'chai';
import { ORIGINALS_ANNOTATION, RESERVATION_GATE, VIRTUAL_NODE } from '../../../src/api/names.ts';
import { checkNodeAffinity } from '../../../src/placement/filters/node-affinity.ts';
import { podInfoOf } from '../../../src/placement/inventory/pod-info.ts';
import { narrowedNodeOf, restore } from '../../../src/translation/originals.ts';
import { aPod } from '../../support/builders.ts';
import { aScheduler } from '../../support/clusters.ts';
import { aTerm, oneOf, requiring, stored } from '../../support/objects.ts';

const INJECTED = oneOf('pool', 'tenants');
const VIRTUAL = { key: VIRTUAL_NODE, operator: 'Exists' };
const PHYSICAL = { key: VIRTUAL_NODE, operator: 'DoesNotExist' };
const aHome = (podOffloadingStrategy = 'LocalAndRemote', more = {}) =>
  aScheduler({ east: [{}] }, { podOffloadingStrategy, ...more });

describe('saved originals on a new pod', () => {
  const forgeries = {
    'the injected term': { wrote: [aTerm(INJECTED)] },
    'a term for virtual nodes': { wrote: [aTerm(VIRTUAL, INJECTED)] },
    'terms for both kinds of node': { wrote: [aTerm(PHYSICAL, INJECTED), aTerm(VIRTUAL, INJECTED)] },
    'one of two saved terms': {
      nodeSelectorTerms: [aTerm(INJECTED), aTerm(oneOf('pool', 'admins'))],
      wrote: [aTerm(INJECTED, PHYSICAL), aTerm(VIRTUAL, INJECTED)],
    },
  };
  for (const [name, originals] of Object.entries(forgeries)) {
    it(`cannot strip what another webhook injected, by claiming to have written ${name}`, () => {
      const annotations = { [ORIGINALS_ANNOTATION]: JSON.stringify(originals) };
      const options = { annotations, affinity: requiring(...originals.wrote), tolerations: [{ operator: 'Exists' }] };
      for (const namespace of ['team', 'without-policy']) {
        const pod = aHome().create('pod', { ...options, namespace });
        const forbidden = { name: 'real', labels: { pool: 'admins' } };
        expect(checkNodeAffinity(podInfoOf(pod), forbidden), namespace).to.include({ rule: 'nodeAffinity' });
      }
    });
  }

  for (const strategy of ['LocalAndRemote', 'Remote']) {
    const written = { nodeSelector: { disk: 'ssd' }, affinity: requiring(aTerm(INJECTED)) };
    const region = oneOf('region', 'eu');
    const homeOf = () => aHome(strategy, { clusterSelector: { nodeSelectorTerms: [aTerm(region)] } });

    it(`are believed for a pod that was exported from a ${strategy} namespace`, () => {
      const home = homeOf();
      const { metadata, spec } = home.create('first', written);
      const again = home.create('second', { ...spec, annotations: metadata.annotations });
      expect(stored(restore(again).spec)).to.deep.include(written);
    });

    it(`give back the constraints that 0.2.0 hid from a pod of a ${strategy} namespace`, () => {
      const physical = strategy === 'Remote' ? [] : [aTerm(INJECTED, oneOf('disk', 'ssd'), PHYSICAL)];
      const wrote = [...physical, aTerm(region, VIRTUAL)];
      const hidden = { nodeSelector: written.nodeSelector, nodeSelectorTerms: [aTerm(INJECTED)], wrote };
      const exported = {
        annotations: { [ORIGINALS_ANNOTATION]: JSON.stringify(hidden) },
        affinity: requiring(...wrote),
        schedulerName: 'spillway-scheduler',
      };
      expect(stored(restore(aPod(exported)).spec)).to.deep.include(written);
      const again = homeOf().create('pod', exported);
      expect(again.spec.nodeSelector).to.deep.equal(written.nodeSelector);
      expect(stored(restore(again).spec)).to.deep.include(written);
    });
  }

  it('cannot pass a pod off as one that the leader has narrowed', () => {
    const annotations = { [ORIGINALS_ANNOTATION]: JSON.stringify({ narrowedTo: 'spillway-east' }) };
    for (const strategy of ['LocalAndRemote', 'Remote'])
      expect(narrowedNodeOf(aHome(strategy).create('pod', { annotations }))).to.equal(undefined);
  });
});

describe("Spillway's gates on a new pod", () => {
  for (const schedulerName of ['volcano', 'default-scheduler']) {
    it(`are removed if nobody would lift them, for a pod of ${schedulerName}`, () => {
      const schedulingGates = [{ name: RESERVATION_GATE }, { name: 'example.com/other' }];
      const { spec } = aHome().create('pod', { schedulerName, schedulingGates });
      expect(spec.schedulingGates).to.deep.equal([{ name: 'example.com/other' }]);
    });
  }
});
