import { expect } from 'chai';
import { avoidanceKeyOf } from '../../../src/placement/filters/avoidance.ts';
import type { RemoteInfo } from '../../../src/placement/remote-info.ts';
import { ranked } from '../../../src/placement/scores/remote.ts';
import { isPlacement } from '../../../src/placement/workload.ts';
import { aPod, aRemoteCluster } from '../../support/builders.ts';
import { inventoryOf, verdictOn } from './remote-facts.ts';

const nodeTemplates = [{ allocatable: { cpu: '4' }, maxNodes: 1 }];

describe('the fit of a pod on a remote', () => {
  const limits = [{ type: 'Container', defaultRequest: { cpu: '5' } }];
  const heavy = { metadata: { name: 'heavy' }, overhead: { podFixed: { cpu: '1' } } };
  const cases = [
    { name: 'an unavailable remote', pod: aPod(), facts: { unavailable: 'it is down' }, says: 'it is down' },
    {
      name: "someone else's namespace",
      pod: aPod(),
      facts: { namespace: (name: string) => ({ metadata: { name } }) },
      says: 'belongs to someone else',
    },
    {
      name: 'an affinity whose only term is empty',
      pod: aPod({
        affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{}] } } },
      }),
      facts: {},
      says: 'does not match the node selector or affinity',
    },
    {
      name: 'a missing RuntimeClass',
      pod: aPod({ runtimeClassName: 'heavy' }),
      facts: {},
      says: 'no RuntimeClass heavy',
    },
    {
      name: "the remote's overhead",
      pod: aPod({ cpu: '4', runtimeClassName: 'heavy' }),
      facts: { runtimeClass: () => heavy },
      says: 'less than 5 cpu',
    },
    {
      name: 'a LimitRange default',
      pod: aPod(),
      facts: { limitRanges: () => [{ metadata: { name: 'range' }, spec: { limits } }] },
      says: 'less than 5 cpu',
    },
  ];
  for (const { name, pod, facts, says } of cases) {
    it(`refuses for ${name}`, () => expect(verdictOn(pod, facts)).to.have.property('message').that.includes(says));
  }

  it('rounds each container up to a thousandth, as the API server does', () => {
    const containers = ['1.9995', '2.0005'].map((cpu, index) => ({
      name: `c${index}`,
      resources: { requests: { cpu } },
    }));
    expect(verdictOn(aPod({ containers })))
      .to.have.property('message')
      .that.includes('4001m');
  });

  for (const [scope, hasNode, offered] of [
    ['ScaleUp', true, true],
    ['ScaleUp', false, false],
    ['All', true, false],
  ] as const) {
    it(`${offered ? 'uses' : 'avoids'} a ${hasNode ? 'real node' : 'template'} under an avoidance of ${scope}`, () => {
      const pod = aPod({ cpu: '1' });
      const avoided = [{ shape: avoidanceKeyOf(pod), pod: 'default/earlier', scope, until: 'later' }];
      const facts = {
        cluster: { ...aRemoteCluster({ nodeTemplates }), status: { avoided } },
        inventory: hasNode ? inventoryOf({}) : inventoryOf(),
      };
      expect(isPlacement(verdictOn(pod, facts))).to.equal(offered);
      expect(isPlacement(verdictOn(aPod({ cpu: '2' }), facts)), 'a pod of another shape').to.equal(true);
    });
  }
});

describe('the ranking of remotes', () => {
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name: 'job', uid: 'job', controller: true }];
  const pod = aPod({ cpu: '1', metadata: { ownerReferences } });
  const softlyTainted = () => inventoryOf({ taints: [{ key: 'spot', effect: 'PreferNoSchedule' }] });
  type Side = Partial<RemoteInfo> & { spec?: object };
  // West wins each, though east is ahead on the next criterion.
  const cases: [string, Side, Side][] = [
    ['room now over preference', { inventory: inventoryOf(), spec: { nodeTemplates } }, { inventory: softlyTainted() }],
    ['preference over cost', { inventory: softlyTainted() }, { spec: { cost: 9 } }],
    ["cost over the Job's other pods", { podsOf: () => 3 }, { spec: { cost: 0.5 } }],
    ["the Job's other pods over room", { inventory: inventoryOf({ cpu: '64' }) }, { podsOf: () => 1 }],
    ['room over the name', {}, { inventory: inventoryOf({}, {}) }],
  ];
  for (const [name, east, west] of cases) {
    it(`puts ${name}`, () => {
      const verdicts = Object.entries({ east, west }).map(([remote, { spec, ...facts }]) =>
        verdictOn(pod, { ...facts, cluster: aRemoteCluster({ name: remote, ...spec }) }),
      );
      expect(ranked(verdicts.filter(isPlacement)).map((offer) => offer.remote)).to.deep.equal(['west', 'east']);
    });
  }
});
