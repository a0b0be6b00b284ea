import { expect } from 'chai';
import { isAllowed } from '../../../src/matching/network-access.ts';

describe("whether home's NetworkPolicies allow a connection", () => {
  const copy = { pod: { namespace: 'team', labels: { app: 'client' } } };
  const database = {
    address: '10.1.2.3',
    pod: { namespace: 'db', labels: { app: 'pg' }, namedPorts: [['sql', 5432]] },
  };
  const into = (...ingress) => ({ metadata: { namespace: 'db' }, spec: { podSelector: {}, ingress } });
  const outOf = (...egress) => ({
    metadata: { namespace: 'team' },
    spec: { podSelector: {}, policyTypes: ['Egress'], egress },
  });
  const team = { namespaceSelector: { matchLabels: { name: 'team' } } };
  const pods = (app) => ({ podSelector: { matchLabels: { app } } });

  for (const [what, policies, expected] of [
    ['no policy', [], true],
    ['one with no rule', [into()], false],
    ['one that selects other pods', [{ ...into(), spec: pods('other') }], true],
    ['two, of which one allows it', [into(), into({ from: [team] })], true],
    ["a pod selector alone, which means the policy's namespace", [into({ from: [pods('client')] })], false],
    ['a namespace and its pod', [into({ from: [{ ...team, ...pods('client') }] })], true],
    ['a namespace and another pod', [into({ from: [{ ...team, ...pods('other') }] })], false],
    ["the callee's named port", [into({ ports: [{ port: 'sql' }] })], true],
    ['a range that holds the port', [into({ ports: [{ port: 5000, endPort: 6000 }] })], true],
    ['the same port of UDP', [into({ ports: [{ protocol: 'UDP', port: 5432 }] })], false],
    ['a block of addresses, of which a copy has none', [into({ from: [{ ipBlock: { cidr: '10.0.0.0/8' } }] })], false],
    ['every address', [into({ from: [{ ipBlock: { cidr: '0.0.0.0/0' } }] })], true],
    ["egress to the callee's block", [outOf({ to: [{ ipBlock: { cidr: '10.0.0.0/8' } }] })], true],
    ['an exception to that', [outOf({ to: [{ ipBlock: { cidr: '10.0.0.0/8', except: ['10.1.0.0/16'] } }] })], false],
    ['open ingress, and closed egress', [into({}), outOf()], false],
  ] as const)
    it(`is ${expected} with ${what}`, () => {
      const index = {
        policiesIn: (namespace) => policies.filter(({ metadata }) => metadata.namespace === namespace),
        labelsOf: (name) => ({ name }),
      };
      expect(isAllowed(copy, database, 5432, index)).to.equal(expected);
    });
});
