// Pods that fit on an Isolated remote and would not work there, under the default policy, with no room at home.
import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import {
  ConfigMaps,
  CsiDrivers,
  NetworkPolicies,
  Nodes,
  Policies,
  RoleBindings,
  Secrets,
  Services,
} from '../../src/kube/kinds.ts';
import { aDeployment, aJob, aPod, selecting } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { customWorkloadsOf } from '../support/custom-workloads.ts';
import { expectEvent, expectEventInNamespace } from '../support/events.ts';
import { succeeds } from '../support/lab-process.ts';
import { expectRunning, expectUntouched, livesOf } from '../support/lives.ts';
import { aTenant, create, labWith } from '../support/offloading.ts';
import { verdictsOf } from '../support/verdicts.ts';
import { eventually } from '../support/waiting.ts';

/** Home's one node is smaller than this. */
const LARGE = { cpu: '2' };
const env = (name, value) => ({ ...LARGE, container: { env: [{ name, value }] } });

describe('what a pod needs', () => {
  let lab;
  before(async () => (lab = await labWith({ home: { cpu: 1 }, east: { cpu: 200 }, west: { cpu: 200 } })));
  const aTeam = (policy = {}) =>
    aTenant(lab, { clusterSelector: selecting('spillway.dev/cluster', 'east'), ...policy });
  const serve = (tenant, name, spec = {}) =>
    lab.home.client.create(Services, {
      metadata: tenant.ref(name),
      spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec },
    });
  const expectOnOneRemote = (tenant, count) =>
    eventually(async () => {
      const nodes = (await tenant.pods()).map(({ spec }) => spec.nodeName);
      expect(nodes).to.deep.equal(Array(count).fill(nodes[0]));
      expect(nodes[0]).to.match(/^spillway-/);
    });
  const inputOf = (...objects) => objects.map((each) => JSON.stringify(each)).join('\n---\n');

  describe('keeps it home', () => {
    concurrently({
      'if a variable, an init container or a Secret names a Service, but not for a look-alike': async () => {
        const tenant = await aTeam();
        await serve(tenant, 'demo-scheduler');
        await lab.home.client.create(Secrets, {
          metadata: tenant.ref('db'),
          stringData: { URL: 'pg://a:hunter2@demo-scheduler' },
        });
        await tenant.createPod(
          'worker',
          env('DASK_SCHEDULER_ADDRESS', `tcp://demo-scheduler.${tenant.namespace}.svc.cluster.local:8786`),
        );
        const initContainers = [
          { name: 'fetch', image: 'lab.test/busybox:1', command: ['wget', 'http://demo-scheduler/model'] },
        ];
        await tenant.createPod('model', { ...LARGE, initContainers });
        await tenant.createPod('client', { ...LARGE, container: { envFrom: [{ secretRef: { name: 'db' } }] } });
        await tenant.createPod('path', env('DATA', '/srv/demo-scheduler/data'));
        await tenant.createPod('outside', env('URL', 'https://demo-scheduler.example.com'));
        await tenant.expectWaiting(
          'worker',
          /east: its variable DASK_SCHEDULER_ADDRESS names the Service .*\/demo-scheduler/,
        );
        await tenant.expectWaiting('model', /east: the command of its container fetch names the Service/);
        await tenant.expectWaiting('client', /east: its variable URL, from the Secret db, names the Service/);
        for (const name of ['path', 'outside']) await tenant.expectRunsIn(name, 'east');
        expect(await lab.east.client.list(Secrets, { namespace: await tenant.remoteNamespace() })).to.deep.equal([]);
      },

      'if it is a bare pod that declares a port, until its author vouches for it': async () => {
        const tenant = await aTeam();
        await tenant.createPod('notebook', { ...LARGE, container: { ports: [{ containerPort: 8888 }] } });
        await tenant.expectWaiting('notebook', /declares the port 8888.*spillway.dev\/self-contained/);
        await succeeds(
          lab.home.kubectl(['annotate', 'pod', 'notebook', '-n', tenant.namespace, 'spillway.dev/self-contained=true']),
        );
        await tenant.expectRunsIn('notebook', 'east');
      },

      "if its account has a role or it has Vault's agent, until the policy gains apiAccess": async () => {
        const tenant = await aTeam();
        await tenant.createPod('vault', { ...LARGE, annotations: { 'vault.hashicorp.com/agent-inject': 'true' } });
        await tenant.expectWaiting('vault', /Vault's agent.*apiAccess/);
        const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'view' };
        await lab.home.client.create(RoleBindings, {
          metadata: tenant.ref('reader'),
          roleRef,
          subjects: [{ kind: 'ServiceAccount', ...tenant.ref('default') }],
        });
        await tenant.createPod('reader', LARGE);
        await tenant.createPod('driver', env('MASTER', 'k8s://https://kubernetes.default.svc'));
        await tenant.expectWaiting('reader', /the RoleBinding reader.*apiAccess/);
        await lab.home.client.patch(Policies, tenant.ref('offloading'), { spec: { apiAccess: 'Home' } });
        for (const name of ['vault', 'reader']) await tenant.expectRunsIn(name, 'east');
        await tenant.expectWaiting('driver', /default\/kubernetes, which over there is the remote's own API server/);
      },

      'if it has an iSCSI volume, or until the remote has its CSI driver': async () => {
        const tenant = await aTeam();
        const driver = `${tenant.namespace}.example.com`;
        const iscsi = { targetPortal: '127.0.0.1', iqn: 'iqn.2001-04.com.example:disk', lun: 0 };
        await tenant.createPod('disk', { ...LARGE, volumes: [{ name: 'data', iscsi }] });
        await tenant.createPod('keys', { ...LARGE, volumes: [{ name: 'keys', csi: { driver } }] });
        await tenant.expectWaiting('disk', /inline iscsi volume/);
        await tenant.expectWaiting('keys', /the CSI driver/);
        await lab.east.client.create(CsiDrivers, {
          metadata: { name: driver },
          spec: { volumeLifecycleModes: ['Ephemeral'] },
        });
        await tenant.expectRunsIn('keys', 'east');
      },

      'if it leads a JobSet with exclusive placement': async () => {
        const tenant = await aTeam();
        const annotations = { 'alpha.jobset.sigs.k8s.io/exclusive-topology': 'example.com/rack' };
        await tenant.createPod('leader', { ...LARGE, annotations });
        await tenant.expectWaiting('leader', /reads the label example.com\/rack .* the virtual node lacks/);
      },

      "with its gang, if the members call each other by their namespace's name": async () => {
        const tenant = await aTeam();
        await serve(tenant, 'head', { clusterIP: 'None' });
        const gang = { annotations: { 'spillway.dev/gang-size': '2' } };
        const calling = (name, host) =>
          aJob({ ...tenant.ref(name), ...gang, labels: { app: 'head' }, ...env('HEAD', host) }, { parallelism: 2 });
        await create(lab.home, calling('long', `head.${tenant.namespace}.svc.cluster.local`));
        await expectEventInNamespace(tenant, 'WaitingForRoom', /use the short name head, or .* EnforceSameName/);
        await tenant.expectNoCopies();
        await create(lab.home, calling('short', 'head'));
        await eventually(async () =>
          expect((await tenant.copies()).map(({ metadata }) => metadata.labels['job-name'])).to.deep.equal([
            'short',
            'short',
          ]),
        );
      },

      'as a replacement, if its Service comes after it has spilled': async () => {
        const tenant = await aTeam();
        const taints = [{ key: tenant.namespace, effect: 'NoSchedule' }];
        await create(
          lab.home,
          aDeployment({
            ...tenant.ref('web'),
            ...LARGE,
            tolerations: taints.map(({ key }) => ({ key, operator: 'Exists' })),
          }),
        );
        await expectOnOneRemote(tenant, 1);
        await serve(tenant, 'web');
        await expectEventInNamespace(
          tenant,
          'ServiceUnreachable',
          /spillway.dev\/ignore=true, the pod reads Ready, but still gets no traffic/,
        );
        await expectEventInNamespace(tenant, 'Misplaced', /the Service web selects the pod/);
        await expectEventInNamespace(tenant, 'NotOffloaded', /east: the Service web selects the pod/);
        await lab.home.addNode(tenant.namespace, { cpu: 2, taints });
        await eventually(async () => {
          const standings = (await tenant.pods()).map((pod) => [pod.spec.nodeName, conditionOf(pod, 'Ready')?.status]);
          expect(standings).to.deep.equal([[tenant.namespace, 'True']]);
        });
      },
    });
  });

  describe('keeps it with its group', () => {
    concurrently({
      'if a driver pod at home owns it': async () => {
        const tenant = await aTeam();
        const { metadata } = await tenant.createPod('driver');
        await tenant.expectRunsIn('driver', 'home');
        const ownerReferences = [
          { apiVersion: 'v1', kind: 'Pod', name: 'driver', uid: metadata.uid, controller: true },
        ];
        await tenant.createPod('executor', { ...LARGE, metadata: { ownerReferences } });
        await tenant.expectWaiting('executor', /the group of the pod driver, and its other pods are at home/);
      },

      "if it is of one of a JobSet's two Jobs, although it would fit at home": async () => {
        const tenant = await aTenant(lab, {});
        const member = { subdomain: 'demo', labels: { 'jobset.sigs.k8s.io/jobset-uid': 'one' } };
        await create(lab.home, aJob({ ...tenant.ref('workers'), ...member, ...LARGE }, { parallelism: 3 }));
        await expectOnOneRemote(tenant, 3);
        await create(lab.home, aJob({ ...tenant.ref('driver'), ...member }));
        await expectOnOneRemote(tenant, 4);
      },

      "if it is of one of a LeaderWorkerSet group's two StatefulSets": async () => {
        const tenant = await aTenant(lab, {});
        const labels = { 'leaderworkerset.sigs.k8s.io/group-key': 'one' };
        await serve(tenant, 'demo', { clusterIP: 'None', selector: labels });
        const aSet = (name, replicas, more) => ({
          ...aDeployment({ ...tenant.ref(name), labels, ...more }, { replicas, serviceName: 'demo' }),
          kind: 'StatefulSet',
        });
        await create(lab.home, aSet('leader', 1, LARGE));
        await expectOnOneRemote(tenant, 1);
        await create(lab.home, aSet('workers', 2, {}));
        await expectOnOneRemote(tenant, 3);
      },
    });
  });

  describe('travels with it', () => {
    concurrently({
      'a default-deny NetworkPolicy, which is there before the copy': async () => {
        const tenant = await aTeam();
        const namespace = await tenant.remoteNamespace();
        const egress = [{ to: [{ ipBlock: { cidr: '0.0.0.0/0' } }, { namespaceSelector: {} }] }];
        const spec = { podSelector: {}, policyTypes: ['Ingress', 'Egress'], egress };
        await lab.home.client.create(NetworkPolicies, { metadata: tenant.ref('deny'), spec });
        await tenant.createPod('pod', LARGE);
        const copy = await tenant.copy('pod');
        const [mirror] = await lab.east.client.list(NetworkPolicies, { namespace });
        expect(mirror.spec).to.include.keys('podSelector', 'egress').and.not.include.keys('ingress');
        expect(mirror.metadata.creationTimestamp <= copy.metadata.creationTimestamp).to.equal(true);
        await expectEvent(tenant, 'deny', 'PeerLeftOut', /spec.egress\[0\].to\[0\] holds private/);
        await succeeds(lab.home.kubectl(['delete', 'pod', 'pod', '-n', tenant.namespace]));
        await eventually(async () =>
          expect(await lab.east.client.list(NetworkPolicies, { namespace })).to.deep.equal([]),
        );
      },

      "Istio's root certificate, under another name than the remote's own, and not Azure's label": async () => {
        const tenant = await aTeam();
        const [name, namespace] = ['istio-ca-root-cert', await tenant.remoteNamespace()];
        await lab.home.client.create(ConfigMaps, { metadata: tenant.ref(name), data: { 'root-cert.pem': 'home' } });
        await lab.east.client.create(ConfigMaps, { metadata: { name, namespace }, data: { 'root-cert.pem': 'east' } });
        const labels = { 'azure.workload.identity/use': 'true' };
        await tenant.createPod('pod', { ...LARGE, labels, volumes: [{ name: 'root', configMap: { name } }] });
        await tenant.expectRunsIn('pod', 'east');
        const { metadata, spec } = await tenant.copy('pod');
        const mounted = await lab.east.client.get(ConfigMaps, { namespace, name: spec.volumes[0].configMap.name });
        expect(mounted.data).to.deep.equal({ 'root-cert.pem': 'home' });
        expect(metadata.labels).not.to.have.property('azure.workload.identity/use');
      },
    });
  });

  describe('is as on a real node', () => {
    concurrently({
      "a hostname that is copied from another pod's nodeName, and its hostIP": async () => {
        const tenant = await aTenant(lab, {});
        const required = selecting('kubernetes.io/hostname', 'spillway-west');
        await tenant.createPod('affine', {
          affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } },
        });
        await tenant.createPod('selecting', { nodeSelector: { 'kubernetes.io/hostname': 'spillway-east' } });
        await tenant.expectRunsIn('selecting', 'east');
        const { status } = await tenant.expectRunsIn('affine', 'west');
        const [{ address }] = (await lab.home.client.get(Nodes, { name: 'spillway-west' })).status.addresses;
        expect([status.hostIP, status.hostIPs]).to.deep.equal([address, [{ ip: address }]]);
      },

      'a deadline that passes while its Secret is missing': async () => {
        const tenant = await aTeam();
        await tenant.createPod('pod', {
          ...LARGE,
          activeDeadlineSeconds: 2,
          container: { envFrom: [{ secretRef: { name: 'never' } }] },
        });
        expect((await tenant.expectPhase('pod', 'Failed')).status.reason).to.equal('DeadlineExceeded');
      },
    });
  });

  describe('is told', () => {
    concurrently({
      'to the owner of a remote-only pod, which is sent all the same': async () => {
        const tenant = await aTeam({ podOffloadingStrategy: 'Remote' });
        await Promise.all([serve(tenant, 'db'), serve(tenant, 'web')]);
        const pod = aPod({ ...tenant.ref('pod'), ...env('DB_HOST', 'db') });
        const apply = (...flags) => lab.home.kubectl(['apply', '-f-', ...flags], { input: JSON.stringify(pod) });
        await eventually(async () =>
          expect((await apply('--dry-run=server')).stderr).to.match(
            /Warning: the pod may not work on a remote: its variable DB_HOST/,
          ),
        );
        await succeeds(apply());
        await tenant.expectRunsIn('pod', 'east');
        await expectEvent(tenant, 'pod', 'UnmetNeed', /DB_HOST names the Service/);
        await eventually(async () =>
          expect((await lab.cli(['pods', '-n', tenant.namespace])).stdout).to.match(/Note: .*DB_HOST/),
        );
        await tenant.createPod('web', { labels: { app: 'web' } });
        expect(conditionOf(await tenant.expectRunsIn('web', 'east'), 'Ready')).to.include({
          status: 'False',
          reason: 'ServiceUnreachable',
        });
      },

      "by explain -f, from the file's own Service, and for an operator's kinds": async () => {
        const { namespace } = await aTenant(lab, {});
        const service = {
          apiVersion: 'v1',
          kind: 'Service',
          metadata: { name: 'web', namespace },
          spec: { selector: { app: 'web' } },
        };
        const file = inputOf(aDeployment({ name: 'web', namespace, ...LARGE }), service);
        const { stdout } = await succeeds(lab.cli(['explain', '-f', '-'], { input: file }));
        expect(stdout)
          .to.include('it would stay Pending')
          .and.match(/IsCalled: the Service web selects the pod\n +east: not met.*\n +west: not met/);

        const customs = Object.values(customWorkloadsOf(aPod(LARGE).spec)).map((each, index) => ({
          ...each,
          metadata: { name: `demo${index}`, namespace },
        }));
        const many = Array.from({ length: 30 }, (_, index) => aPod({ name: `pod-${index}`, namespace, ...LARGE }));
        const verdicts = await verdictsOf(lab, '-', inputOf(...customs, ...many));
        expect(verdicts).to.have.length(38);
        for (const { destination } of verdicts) expect(destination).to.be.oneOf(['east', 'west']);
      },

      'to a running pod whose Secret comes to name a Service, which is not evicted for a value that it never had':
        async () => {
          const tenant = await aTeam();
          await serve(tenant, 'db', { selector: undefined });
          await lab.home.client.create(Secrets, {
            metadata: tenant.ref('db'),
            stringData: { URL: 'http://db.example.com' },
          });
          const container = { envFrom: [{ secretRef: { name: 'db' } }] };
          await create(lab.home, aDeployment({ ...tenant.ref('web'), ...LARGE, container }));
          await expectRunning(tenant, 1);
          const [lives, [pod]] = [await livesOf(tenant), await tenant.pods()];
          // Times are in whole seconds.
          const sentAt = conditionOf(pod, 'spillway.dev/Copied').lastTransitionTime;
          await eventually(() => expect(Date.now()).to.be.above(Date.parse(sentAt) + 1000));
          await lab.home.client.patch(Secrets, tenant.ref('db'), { stringData: { URL: 'http://db' } });
          await expectEventInNamespace(tenant, 'UnmetNeed', /from the Secret db, names the Service/);
          await expectUntouched(tenant, lives, { forMs: 7000 });
        },

      'by explain -f, for a pod whose group has a first pod that fits nowhere': async () => {
        const tenant = await aTeam();
        const labels = { 'spillway.dev/group': 'stuck' };
        const [first, second] = [
          ['first', '900'],
          ['second', '10m'],
        ].map(([name, cpu]) => aPod({ ...tenant.ref(name), cpu, labels }));
        const verdicts = await verdictsOf(lab, '-', inputOf(first, second));
        expect(verdicts.map(({ destination }) => destination)).to.deep.equal([null, null]);
        await create(lab.home, first);
        await tenant.expectWaiting('first', /east: /);
        expect((await verdictsOf(lab, '-', inputOf(second)))[0].clusters[0].message).to.include(
          'That is the pod first',
        );
        await create(lab.home, second);
        await tenant.expectWaiting('second', /That is the pod first/);
      },

      'by offload --dry-run, for a server that is scaled to zero and a policy that cannot be changed in place':
        async () => {
          const tenant = await aTeam();
          await serve(tenant, 'web');
          await create(lab.home, aDeployment({ ...tenant.ref('web'), runtimeClassName: 'spillway' }, { replicas: 0 }));
          await tenant.createPod('client', { container: env('URL', 'http://web').container });
          const flags = ['--dry-run', '--namespace-mapping-strategy', 'EnforceSameName'];
          const { stdout, stderr } = await succeeds(lab.cli(['offload', tenant.namespace, ...flags]));
          expect(stdout)
            .to.match(/^Deployment\/web +yes/m)
            .and.to.match(/^Pod\/client +no/m);
          expect(stderr).to.include(`spillway unoffload ${tenant.namespace}`);
        },

      'by offload --dry-run, which changes nothing': async () => {
        const tenant = await aTenant(lab);
        await serve(tenant, 'web');
        await create(lab.home, aDeployment(tenant.ref('web')));
        await create(lab.home, aJob(tenant.ref('batch'), { suspend: true }));
        await tenant.createPod('client', { container: env('URL', 'http://web').container });
        await eventually(async () => expect(await tenant.pods()).to.have.length(2));
        const { stdout } = await succeeds(lab.cli(['offload', tenant.namespace, '--dry-run']));
        expect(stdout).to.match(/^Deployment\/web +no +- +east, west: the Service web selects the pod/m);
        expect(stdout).to.match(/^Job\/batch +yes +(east,west|west,east)/m);
        expect(stdout).to.match(/^Pod\/client +no .*its variable URL names the Service/m);
        expect(stdout).to.include('1 of 3 workloads');
        const forced = await succeeds(
          lab.cli(['offload', tenant.namespace, '--dry-run', '--pod-offloading-strategy', 'Remote', '-o', 'json']),
        );
        expect(JSON.parse(forced.stdout).workloads.map(({ leaves }) => leaves)).to.deep.equal(['yes', 'yes', 'yes']);
        expect(await lab.home.client.list(Policies, { namespace: tenant.namespace })).to.deep.equal([]);
      },
    });
  });
});
