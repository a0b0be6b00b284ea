// The judge here is written from Kubernetes' description of NetworkPolicies, and shares no code with the translation.
import { BlockList } from 'node:net';
import { expect } from 'chai';
import fc from 'fast-check';
import { policySelects } from '../../src/matching/network-policies.ts';
import { travellingLabels } from '../../src/translation/copy-metadata.ts';
import { networkPolicyMirror, whyNotMirrorable } from '../../src/translation/network-policies.ts';
import { SEEDED, stored } from '../support/objects.ts';

const NAME = 'kubernetes.io/metadata.name';
const HOME_ID = 'home';
/** `b` has its own name on the remote. There, `a` and `plain` are a stranger's namespaces. */
const REMOTE_NAMES = { a: 'a-1234', b: 'b' };
const NAMESPACES = ['a', 'b', 'plain'];
const PORTS = [
  { protocol: 'TCP', port: 80 },
  { protocol: 'TCP', port: 8080 },
  { protocol: 'UDP', port: 53 },
  { protocol: 'TCP', port: 53 },
];
const NAMED_PORTS = { http: 80, dns: 53, 'dns-tcp': 53 };
const DNS_LABELS = { 'k8s-app': 'kube-dns' };

const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const few = (arbitrary, maxLength = 2) => fc.array(arbitrary, { maxLength });
const oneOf = (...values) => fc.constantFrom(...values);

function selectorOver(labels) {
  const requirement = oneOf(...Object.keys(labels)).chain((key) =>
    fc.oneof(
      fc.record({
        key: oneOf(key),
        operator: oneOf('In', 'NotIn'),
        values: fc.subarray(labels[key], { minLength: 1 }),
      }),
      fc.record({ key: oneOf(key), operator: oneOf('Exists', 'DoesNotExist') }),
    ),
  );
  const label = oneOf(
    ...Object.entries<string[]>(labels).flatMap(([key, values]) => values.map((value) => ({ [key]: value }))),
  );
  return fc.oneof(
    fc.constant({}),
    fc.record({ matchLabels: label }),
    fc.record({ matchExpressions: few(requirement) }),
  );
}

const podSelector = fc.oneof(
  { weight: 30, arbitrary: selectorOver({ app: ['web', 'db'], tier: ['front'], 'k8s-app': ['kube-dns'] }) },
  selectorOver({ 'spillway.dev/group': ['one'], 'sidecar.istio.io/inject': ['true', 'false'] }),
);
const namespaceSelector = selectorOver({ team: ['red', 'blue'], [NAME]: [...NAMESPACES, 'kube-system', 'a-1234'] });
const ipBlock = oneOf(
  { cidr: '0.0.0.0/0' },
  { cidr: '0.0.0.0/0', except: ['10.0.0.0/8', '203.0.113.0/25'] },
  { cidr: '128.0.0.0/1' },
  { cidr: '10.0.0.0/8' },
  { cidr: '192.168.4.0/24' },
  { cidr: '203.0.113.0/24' },
);
const peer = fc.oneof(
  fc.record({ podSelector }),
  fc.record({ namespaceSelector, podSelector: optional(podSelector) }),
  fc.record({ ipBlock }),
);
const port = oneOf(
  ...PORTS,
  { port: 'http' },
  { protocol: 'UDP', port: 'dns' },
  { protocol: 'UDP' },
  { port: 50, endPort: 100 },
);
const rules = (field) => optional(few(fc.record({ [field]: optional(few(peer)), ports: optional(few(port)) })));
const policy = fc.record({
  namespace: oneOf('a', 'a', 'b'),
  spec: fc.record({
    podSelector,
    policyTypes: optional(fc.subarray(['Ingress', 'Egress'], { minLength: 1 })),
    ingress: rules('from'),
    egress: rules('to'),
  }),
});
const podLabels = fc.record({
  app: optional(oneOf('web', 'db')),
  tier: optional(oneOf('front')),
  'spillway.dev/group': optional(oneOf('one')),
});
const scene = fc.record({
  policies: fc.array(policy, { minLength: 1, maxLength: 4 }),
  pods: fc.array(fc.record({ namespace: oneOf('a', 'a', 'b'), labels: podLabels }), { minLength: 2, maxLength: 4 }),
  teams: fc.record(Object.fromEntries(NAMESPACES.map((name) => [name, optional(oneOf('red', 'blue'))]))),
  strangerLabels: podLabels,
  regulated: oneOf([], [], ['Ingress'], ['Ingress', 'Egress']),
});

function matches({ matchLabels = {}, matchExpressions = [] }, labels) {
  const holds = ({ key, operator, values }) =>
    ({
      In: values?.includes(labels[key]),
      NotIn: !values?.includes(labels[key]),
      Exists: key in labels,
      DoesNotExist: !(key in labels),
    })[operator];
  return Object.entries(matchLabels).every(([key, value]) => labels[key] === value) && matchExpressions.every(holds);
}

function isInRange(cidr, address) {
  const range = new BlockList();
  range.addSubnet(cidr.split('/')[0], Number(cidr.split('/')[1]));
  return range.check(address);
}

function isPeer({ ipBlock: block, namespaceSelector: namespaces, podSelector: pods = {} }, namespace, other) {
  if (block)
    return (
      !!other.address &&
      isInRange(block.cidr, other.address) &&
      !block.except?.some((cidr) => isInRange(cidr, other.address))
    );
  if (!other.namespace) return false;
  return (
    (namespaces ? matches(namespaces, other.namespaceLabels) : other.namespace === namespace) &&
    matches(pods, other.labels)
  );
}

function isPort({ protocol = 'TCP', port: first, endPort }, wanted) {
  const number = NAMED_PORTS[first] ?? first;
  return (
    protocol === wanted.protocol &&
    (first === undefined || (number <= wanted.port && wanted.port <= (endPort ?? number)))
  );
}

function allowsOneSide(policies, pod, direction, other, wanted) {
  const typesOf = ({ policyTypes, egress }) => policyTypes ?? ['Ingress', ...(egress?.length ? ['Egress'] : [])];
  const isolating = policies.filter(
    ({ metadata, spec }) =>
      metadata.namespace === pod.namespace &&
      matches(spec.podSelector, pod.labels) &&
      typesOf(spec).includes(direction),
  );
  const allows = ({ from, to, ports }) => {
    const peers = from ?? to ?? [];
    return (
      (!peers.length || peers.some((each) => isPeer(each, pod.namespace, other))) &&
      (!ports?.length || ports.some((each) => isPort(each, wanted)))
    );
  };
  return isolating.length === 0 || isolating.some(({ spec }) => spec[direction.toLowerCase()]?.some(allows));
}

const allows = (policies, from, to, wanted) =>
  allowsOneSide(policies, from, 'Egress', to, wanted) && allowsOneSide(policies, to, 'Ingress', from, wanted);

function arrange(given) {
  const { pods, teams, strangerLabels, regulated, ...rest } = stored(given);
  const policies = rest.policies.map(({ namespace, spec }, index) => ({
    metadata: { namespace, name: `p${index}` },
    spec,
  }));
  const labelsOf = (name) => ({ [NAME]: name, ...(teams[name] && { team: teams[name] }) });
  const selecting = (pod) =>
    policies.filter((each) => each.metadata.namespace === pod.namespace && policySelects(each, pod.labels));
  // A pod is sent only if all of its policies can be mirrored.
  const sent = pods.filter((pod) => !selecting(pod).some(whyNotMirrorable));
  const surroundings = {
    namespaces: Object.entries(REMOTE_NAMES).map(([home, there]) => ({ home, there, labels: labelsOf(home) })),
    dnsServers: [{ namespaceLabels: labelsOf('kube-system'), podLabels: DNS_LABELS, port: 53, clusterIP: undefined }],
    regulated,
  };
  const mirrors = [...new Set<typeof policies>(sent.flatMap(selecting))].map((each) => {
    const place = { homeId: HOME_ID, remote: 'east', namespace: REMOTE_NAMES[each.metadata.namespace] };
    return stored(networkPolicyMirror(each, place, surroundings).mirror);
  });
  const copies = sent.map(({ namespace, labels }, index) => ({
    atHome: { namespace, namespaceLabels: labelsOf(namespace), labels },
    there: {
      namespace: REMOTE_NAMES[namespace],
      namespaceLabels: { [NAME]: REMOTE_NAMES[namespace] },
      labels: { ...travellingLabels({ metadata: { labels } }), 'spillway.dev/home': HOME_ID },
      // Some networks match a pod against an ipBlock too.
      address: `192.168.4.${index}`,
    },
  }));
  // To home's policies, a pod or a private address of the remote is nothing that they could name.
  const strangers = [
    ...['a', 'plain', 'a-1234'].map((namespace) => ({
      namespace,
      namespaceLabels: { ...labelsOf(namespace), team: 'red' },
      labels: { ...strangerLabels, ...(namespace !== 'a-1234' && { 'spillway.dev/home': HOME_ID }) },
      address: '10.1.0.9',
    })),
    ...['10.0.0.1', '172.20.0.1', '192.168.4.200'].map((address) => ({ address })),
  ].map((there) => ({ there, atHome: {} }));
  const internet = ['203.0.113.5', '203.0.113.200', '198.51.100.1'].map((address) => ({
    there: { address },
    atHome: { address },
  }));
  const dns = { namespace: 'kube-system', namespaceLabels: labelsOf('kube-system'), labels: DNS_LABELS };
  return { policies, mirrors, copies, strangers, internet, dns, regulated };
}

const usesLocalCache = (policies) =>
  policies.some(({ spec }) => spec.egress?.some(({ to }) => to?.some((each) => each.ipBlock)));

describe('a mirrored set of NetworkPolicies', () => {
  /** Calls `check` with each side's verdict on every connection, and fails unless home both allows and refuses many. */
  function forEveryConnection(pairsOf, check) {
    const seen = { true: 0, false: 0 };
    const property = fc.property(scene, (given) => {
      const arranged = arrange(given);
      for (const [from, to, ports = PORTS] of pairsOf(arranged)) {
        for (const wanted of ports) {
          const atHome = allows(arranged.policies, from.atHome, to.atHome, wanted);
          seen[String(atHome)]++;
          check(
            atHome,
            allows(arranged.mirrors, from.there, to.there, wanted),
            JSON.stringify([from.there, to.there, wanted]),
            arranged,
          );
        }
      }
    });
    fc.assert(property, { ...SEEDED, numRuns: 1000 });
    expect(Math.min(seen.true, seen.false)).to.be.above(500);
  }
  const bothWays = (copies, others) =>
    copies.flatMap((copy) =>
      others.flatMap((other) => [
        [copy, other],
        [other, copy],
      ]),
    );

  it("allows between two copies exactly what home's allow", () =>
    forEveryConnection(
      ({ copies }) => copies.flatMap((from) => copies.filter((to) => to !== from).map((to) => [from, to])),
      (atHome, there, what) => expect(there, what).to.equal(atHome),
    ));

  it("never allows a connection with anyone else that home's would refuse", () =>
    forEveryConnection(
      ({ copies, strangers, internet }) => bothWays(copies, [...strangers, ...internet]),
      (atHome, there, what) => expect(there && !atHome, what).to.equal(false),
    ));

  it("allows the same public addresses as home's, unless the remote's admin regulates that", () =>
    forEveryConnection(
      ({ copies, internet, regulated }) => (regulated.length > 0 ? [] : bothWays(copies, internet)),
      (atHome, there, what) => expect(there, what).to.equal(atHome),
    ));

  it("opens nothing but copies and DNS in a direction that the remote's admin regulates", () => {
    const property = fc.property(scene, (given) => {
      const { mirrors } = arrange({ ...given, regulated: ['Ingress', 'Egress'] });
      for (const { from, to } of mirrors.flatMap(({ spec }) => [...spec.ingress, ...spec.egress])) {
        expect(from ?? to).to.have.length.above(0);
        for (const {
          podSelector: { matchLabels },
        } of from ?? to)
          expect(Object.keys(matchLabels).join()).to.match(/spillway.dev\/home|k8s-app|daemonset-dns/);
      }
    });
    fc.assert(property, SEEDED);
  });

  it("lets a copy ask the remote's DNS servers if its pod may ask home's, and no other port of theirs", () =>
    forEveryConnection(
      ({ copies, dns }) => copies.map((copy) => [copy, { atHome: dns, there: dns }]),
      (atHome, there, what, { policies }) => {
        // An ipBlock may stand for the DNS cache on home's nodes, which the judge does not know of.
        const isDns = what.includes('"port":53');
        if (atHome && isDns) expect(there, what).to.equal(true);
        if (!atHome && !(isDns && usesLocalCache(policies))) expect(there, what).to.equal(false);
      },
    ));
});
