import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { aDeployment, aJob, aPod, aPolicy, selecting } from '../support/builders.ts';
import { Dice } from '../support/dice.ts';
import { succeeds } from '../support/lab-process.ts';
import { changeRemote, labWith, Tenant } from '../support/offloading.ts';
import { expectVerdictHolds, verdictsOf } from '../support/verdicts.ts';

const CASES = 40;

/** One namespace with a workload named `app`, and some of the objects that give it a need, or only seem to. */
function aCase(dice, namespace) {
  const object = (apiVersion, kind, name, fields) => ({ apiVersion, kind, metadata: { name, namespace }, ...fields });
  const service = (name, spec) => object('v1', 'Service', name, { spec: { ports: [{ port: 80 }], ...spec } });
  const value = dice.pick(['http://db', `db.${namespace}.svc:80`, 'db', '/srv/db', 'https://db.example.com']);
  const [inline, fromConfigMap, fromSecret] = [
    { env: [{ name: 'URL', value }] },
    { envFrom: [{ configMapRef: { name: 'settings' } }] },
    { env: [{ name: 'URL', valueFrom: { secretKeyRef: { name: 'settings', key: 'URL' } } }] },
  ];
  const pod = {
    name: 'app',
    namespace,
    cpu: '2',
    serviceAccountName: 'app',
    labels: { app: 'app', ...dice.maybe(15, { 'spillway.dev/group': 'one' }) },
    annotations: dice.maybe(10, { 'spillway.dev/self-contained': 'true' }),
    runtimeClassName: dice.maybe(10, 'spillway'),
    container: {
      ...dice.pick([{}, {}, inline, fromConfigMap, fromSecret]),
      ports: dice.maybe(15, [{ containerPort: 80 }]),
    },
    volumes: dice.maybe(8, [{ name: 'disk', nfs: { server: '127.0.0.1', path: '/' } }]),
  };
  const podSelector = dice.pick([{}, { matchExpressions: [{ key: 'spillway.dev/gang', operator: 'DoesNotExist' }] }]);
  const policy = aPolicy({
    namespace,
    clusterSelector: dice.maybe(60, selecting('spillway.dev/cluster', 'east')),
    apiAccess: dice.maybe(20, 'Home'),
    namespaceMappingStrategy: dice.maybe(30, 'EnforceSameName'),
  });
  const context = [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
    policy,
    object('v1', 'ServiceAccount', 'app', {
      automountServiceAccountToken: dice.pick([undefined, undefined, undefined, true, false]),
    }),
    object('v1', 'ConfigMap', 'settings', { data: { URL: value } }),
    object('v1', 'Secret', 'settings', { stringData: { URL: value } }),
    dice.maybe(70, service('db', { selector: { app: 'db' } })),
    dice.maybe(25, service('front', { selector: { app: 'app' }, clusterIP: dice.maybe(40, 'None') })),
    dice.maybe(
      20,
      object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'app', {
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'view' },
        subjects: [{ kind: 'ServiceAccount', name: 'app', namespace }],
      }),
    ),
    dice.maybe(20, object('networking.k8s.io/v1', 'NetworkPolicy', 'deny', { spec: { podSelector } })),
  ];
  // With a server that must leave, the verdict on its client depends on another workload of the file.
  const server =
    policy.spec.clusterSelector &&
    dice.maybe(40, aDeployment({ name: 'db', namespace, serviceAccountName: 'app', runtimeClassName: 'spillway' }));
  return {
    context: context.filter(Boolean),
    workloads: [dice.pick([aPod, aJob, aDeployment])(pod), server].filter(Boolean),
  };
}

describe('explain -f, on generated manifests', function () {
  this.timeout(180_000);

  it('gives the verdict that applying them gives', async () => {
    const lab = await labWith({ home: { cpu: 1 }, east: { cpu: 200 }, west: { cpu: 200 } });
    await changeRemote(lab, 'west', { case: 'verdicts' }, { network: 'Routed', cost: 2 });
    const [dice, prefix] = [new Dice('verdicts'), await lab.namespace('verdicts')];
    const cases = Array.from({ length: CASES }, (_, index) => aCase(dice, `${prefix}-${index}`));
    const folder = join(lab.dir, prefix);
    mkdirSync(folder);
    const files = ['context', 'workloads'].map((part) => {
      const documents = cases.flatMap((each) => each[part]).map((each) => stringify(each, { version: '1.1' }));
      writeFileSync(join(folder, `${part}.yaml`), documents.join('---\n'));
      return join(folder, `${part}.yaml`);
    });

    const verdicts = await verdictsOf(lab, folder);
    await succeeds(lab.home.kubectl(['apply', '-f', files[0]]));
    for (const index of cases.keys()) await new Tenant(lab, `${prefix}-${index}`).readyPolicy();
    await succeeds(lab.home.kubectl(['apply', '-f', files[1]]));
    for (const verdict of verdicts) await expectVerdictHolds(lab, verdict);

    const apps = verdicts.filter(({ name }) => name === 'app');
    for (const destination of ['east', 'west', null])
      expect(
        apps.filter((each) => each.destination === destination),
        String(destination),
      ).to.have.length.at.least(3);
    const kinds = new Set(apps.flatMap(({ needs }) => needs.map(({ kind }) => kind)));
    expect([...kinds]).to.have.members(['CallsService', 'IsCalled', 'HomeApi', 'Storage', 'NetworkPolicy']);
  });
});
