import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse, parseAllDocuments } from 'yaml';
import { CHART, findHelm, renderChart } from '../../scripts/helm.ts';
import { OFFLOADING_LABEL } from '../../src/api/names.ts';
import { shippedManifests, withoutSecondScheduler } from '../../src/lab/install.ts';
import { matchesSelector } from '../../src/matching/selectors.ts';

async function render(...flags) {
  const objects = parseAllDocuments(await renderChart(...flags), { version: '1.1' }).map((document) => document.toJS());
  const all = (kind) => objects.filter((object) => object.kind === kind);
  return { objects, all, pod: all('Deployment')[0].spec.template };
}
const yamlIn = (path) => parse(readFileSync(join(CHART, path), 'utf8'));

describe('the chart', () => {
  before(findHelm);

  it("has the package's version", () => {
    const { version } = yamlIn('../../package.json');
    expect(yamlIn('Chart.yaml')).to.include({ version, appVersion: version });
  });

  it('closes the metrics port, and no other, to the pods of offloaded namespaces', async () => {
    const { all, pod } = await render('--set=networkPolicy.metricsFrom[0].ipBlock.cidr=192.0.2.0/24');
    const [{ spec }] = all('NetworkPolicy');
    expect(
      all('Deployment').map((each) => matchesSelector(each.spec.template.metadata.labels, spec.podSelector)),
    ).to.deep.equal([true, true]);
    const admits = (wanted, labels, knowsRanges = true) =>
      spec.ingress.some(
        ({ ports, from }) =>
          ports.some(({ port, endPort }) => port <= wanted && wanted <= ((knowsRanges && endPort) || port)) &&
          (!from ||
            from.some(({ namespaceSelector }) => namespaceSelector && matchesSelector(labels, namespaceSelector))),
      );
    const offloaded = { [OFFLOADING_LABEL]: 'true' };
    const metrics = pod.spec.containers[0].ports.find(({ name }) => name === 'metrics').containerPort;
    expect([admits(metrics, offloaded), admits(metrics, {})]).to.deep.equal([false, true]);
    expect([metrics - 1, metrics + 1, 10_400].filter((port) => !admits(port, offloaded))).to.deep.equal([]);
    expect([9443, 8888, 10_250, 10_281].filter((port) => !admits(port, offloaded, false))).to.deep.equal([]);
    expect(spec.ingress.at(-1).from).to.deep.include({ ipBlock: { cidr: '192.0.2.0/24' } });
    expect((await render('--set=networkPolicy.enabled=false')).all('NetworkPolicy')).to.deep.equal([]);
  });

  it('makes pods that workload partitioning does not skip', async () => {
    const { pod } = await render();
    expect(pod.metadata.annotations).to.have.property('target.workload.openshift.io/management');
    expect(pod.spec.containers).to.have.length(2);
    for (const { resources } of pod.spec.containers) {
      expect(resources.requests).to.have.keys('cpu', 'memory');
      expect(resources.limits?.cpu).to.equal(undefined);
    }
  });

  for (const [flags, priorityClassName, quotaClasses] of [
    [[], 'system-cluster-critical', ['system-cluster-critical']],
    [['--set=priorityClassName='], 'system-cluster-critical', ['system-cluster-critical']],
    [['--set=priorityClassName=system-node-critical'], 'system-node-critical', ['system-node-critical']],
    [['--set=priorityClassName=platform'], 'platform', []],
    [['--namespace=kube-system'], 'system-cluster-critical', []],
  ] as const) {
    const quota = quotaClasses.length > 0 ? 'the quota that GKE demands' : 'no quota';
    it(`gives its pods the class ${priorityClassName} and ${quota}, given ${flags[0] ?? 'no value'}`, async () => {
      const { all, pod } = await render(...flags);
      expect(pod.spec).to.include({ priorityClassName });
      expect(all('ResourceQuota').map(({ spec }) => spec.scopeSelector.matchExpressions)).to.deep.equal(
        quotaClasses.map((name) => [{ scopeName: 'PriorityClass', operator: 'In', values: [name] }]),
      );
    });
  }

  it('lets OpenShift choose the user', async () => {
    const { pod } = await render('--set', 'podSecurityContext.runAsUser=null');
    expect(pod.spec.securityContext).to.have.keys('runAsNonRoot', 'seccompProfile');
  });

  for (const [flag, tag] of [
    ['--kube-version=v1.33.4-eks-1a2b3c', 'v1.33.4'],
    ['--kube-version=v1.31.2+k3s1', 'v1.31.2'],
    ['--set=scheduler.image.tag=mine', 'mine'],
  ]) {
    it(`tags the scheduler ${tag} given ${flag}`, async () => {
      const { pod } = await render(flag);
      expect(pod.spec.containers[1].image.split(':')[1]).to.equal(tag);
    });
  }

  it('follows the namespace of the release', async () => {
    expect(await renderChart('--namespace', 'other'))
      .to.include('system:serviceaccount:other:spillway')
      .and.not.include('spillway-system');
  });

  it('makes each alias like the forcing class', async () => {
    const classes = (await render('--set', 'runtimeClassAliases={liqo,spillway}')).all('RuntimeClass');
    expect(classes.map(({ metadata }) => metadata.name)).to.deep.equal(['spillway', 'liqo']);
    expect(classes[1]).to.deep.include({ handler: 'spillway', scheduling: classes[0].scheduling });
  });

  it('grants certificate rights only with a signer, and approval for that signer only', async () => {
    const rules = async (...flags) =>
      (await render(...flags))
        .all('ClusterRole')
        .flatMap((role) => role.rules)
        .filter(({ apiGroups }) => apiGroups[0] === 'certificates.k8s.io');
    const signer = ['--set', 'kubelet.signer=example.com/serving'];
    expect(await rules()).to.deep.equal([]);
    expect((await rules(...signer))[2]).to.deep.include({ resourceNames: ['example.com/serving'], verbs: ['approve'] });
    expect(await rules(...signer, '--set', 'kubelet.approve=false')).to.have.length(1);
    expect((await render(...signer)).pod.spec.containers[0].args).to.include('--kubelet-signer=example.com/serving');
  });

  it('serves the extender over TLS when there is no second scheduler', async () => {
    const { objects, all, pod } = await render('--set', 'scheduler.enabled=false');
    expect(objects.filter(({ metadata }) => metadata.name.includes('scheduler'))).to.deep.equal([]);
    expect(pod.spec.containers).to.have.length(1);
    expect(pod.spec.containers[0].args).to.include.members(['--scheduler-name=', '--extender-address=:8888']);
    expect(pod.spec.volumes[0].secret).to.deep.equal({ secretName: 'spillway-extender-tls' });
    expect(all('Service').map(({ metadata }) => metadata.name)).to.include('spillway-extender');
  });

  it("renders the lab's objects for one scheduler", async () => {
    const essence = (objects) => {
      const { webhooks } = objects.find(({ kind }) => kind === 'MutatingWebhookConfiguration');
      const isShared = ({ kind }) =>
        !/^(Namespace|CustomResourceDefinition|Deployment|Service|PodDisruptionBudget)$/.test(kind);
      return [
        JSON.stringify(webhooks),
        objects.filter(isShared).map(({ kind, metadata }) => `${kind}/${metadata.name}`),
      ];
    };
    const { objects } = await render('--set', 'scheduler.enabled=false');
    expect(essence(withoutSecondScheduler(shippedManifests()))).to.deep.equal(essence(objects));
  });

  it('hands the metrics port and the alerts to the Prometheus Operator', async () => {
    const { all } = await render(
      '--set',
      'serviceMonitor.enabled=true,prometheusRule.enabled=true,prometheusRule.labels.release=main',
    );
    const [service, monitor, rule] = ['Service', 'ServiceMonitor', 'PrometheusRule'].map((kind) => all(kind)[0]);
    expect(service.metadata.labels).to.include(monitor.spec.selector.matchLabels);
    expect(service.spec.ports.map(({ name }) => name)).to.include(monitor.spec.endpoints[0].port);
    expect(rule.metadata.labels).to.include({ release: 'main' });
    expect(rule.spec).to.deep.equal(yamlIn('files/alerts.yaml'));
  });

  for (const [setting, named] of [
    ['replica=3', 'replica'],
    ['replicas=0', 'replicas'],
    ['logLevel=loud', 'logLevel'],
    ['runtimeClassAliases={No_Name}', 'runtimeClassAliases'],
    ['kubelet.signer=serving', 'signer'],
  ]) {
    it(`refuses ${setting}`, async () => {
      const complaint = await renderChart('--set', setting).catch((error) => error.stderr);
      expect(complaint).to.include("don't meet the specifications").and.include(named);
    });
  }
});
