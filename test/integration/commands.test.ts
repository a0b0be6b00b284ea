import { copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { Policies } from '../../src/kube/kinds.ts';
import { concurrently } from '../support/concurrently.ts';
import { bareLab } from './cluster.ts';

describe('commands, with no Spillway running', () => {
  let lab, nowhere;
  before(async () => {
    lab = await bareLab();
    nowhere = { env: { KUBECONFIG: undefined, KUBERNETES_SERVICE_HOST: undefined, HOME: join(lab.dir, 'nobody') } };
  });
  const policyOf = (namespace) => lab.home.client.get(Policies, { name: 'offloading', namespace });

  function expectError({ code, stderr }, message) {
    expect(stderr)
      .to.match(/^error: /m)
      .and.to.include(message)
      .and.not.to.match(/^\s+at /m);
    expect(code).to.equal(1);
  }

  it('prints a policy that kubectl accepts, with no kubeconfig', async () => {
    const flags = [
      '--pod-offloading-strategy=Remote',
      '--remote-namespace-name=far',
      '-l',
      'gpu=on,!spot',
      '-l',
      'a>1',
    ];
    const { stdout } = await lab.cli(['offload', 'namespace', 'default', ...flags, '-o', 'yaml'], nowhere);
    const applied = await lab.home.kubectl(['create', '--dry-run=server', '-o=yaml', '-f-'], { input: stdout });
    const { spec } = parse(applied.stdout);
    expect(spec).to.include({ podOffloadingStrategy: 'Remote', namespaceMappingStrategy: 'SelectedName' });
    expect(spec.clusterSelector.nodeSelectorTerms.map((term) => term.matchExpressions)).to.deep.equal([
      [
        { key: 'gpu', operator: 'In', values: ['on'] },
        { key: 'spot', operator: 'DoesNotExist' },
      ],
      [{ key: 'a', operator: 'Gt', values: ['1'] }],
    ]);
  });

  it('changes only what a rerun gives', async () => {
    const namespace = await lab.namespace();
    const offload = (...flags) => lab.cli(['offload', namespace, '--no-wait', ...flags]);
    expect((await offload('--remote-namespace-name=far', '-l', 'gpu')).stdout).to.match(/created\n$/);
    const { spec } = await policyOf(namespace);
    expect((await offload('--preference=RemoteFirst')).stdout).to.match(/configured\n$/);
    expect((await offload()).stdout).to.match(/unchanged\n$/);
    expectError(await offload('--remote-namespace-name=near'), 'is immutable');
    expect((await policyOf(namespace)).spec).to.deep.equal({ ...spec, preference: 'RemoteFirst' });
    await offload('-l', '');
    expect((await policyOf(namespace)).spec.clusterSelector).to.deep.equal({ nodeSelectorTerms: [] });
  });

  it('waits for a Ready condition about the current spec, and shows its message', async () => {
    const namespace = await lab.namespace();
    const { metadata } = await lab.home.client.create(Policies, { metadata: { name: 'offloading', namespace } });
    const report = (ready) => {
      const status = { conditions: [{ type: 'Ready', ...ready }] };
      return lab.home.client.patch(Policies, metadata, { status }, { subresource: 'status' });
    };
    const offload = () => lab.cli(['offload', namespace, '--preference=RemoteFirst', '--timeout=2s']);
    await report({ status: 'True', observedGeneration: 1 });
    expectError(await offload(), 'has not looked at it yet');
    await report({ status: 'False', observedGeneration: 2, message: 'east: the name is taken' });
    expectError(await offload(), 'east: the name is taken');
    await report({ status: 'True', observedGeneration: 2 });
    expect(await offload()).to.include({ code: 0 });
  });

  it('unoffloads, and does not mind a second time', async () => {
    const namespace = await lab.namespace();
    await lab.home.client.create(Policies, { metadata: { name: 'offloading', namespace } });
    expect((await lab.cli(['unoffload', 'namespace', namespace])).stdout).to.include('deleted');
    expect(await policyOf(namespace)).to.equal(undefined);
    expect(await lab.cli(['unoffload', namespace])).to.include({
      code: 0,
      stdout: `namespace "${namespace}" is not offloaded\n`,
    });
  });

  it('falls back on ~/.kube/config only when KUBECONFIG is unset', async () => {
    const HOME = join(lab.dir, 'somebody');
    mkdirSync(join(HOME, '.kube'), { recursive: true });
    copyFileSync(lab.home.kubeconfig, join(HOME, '.kube/config'));
    const status = (KUBECONFIG) => lab.cli(['status'], { env: { ...nowhere.env, HOME, KUBECONFIG } });
    expect(await status(undefined)).to.include({ code: 0 });
    expectError(await status(join(HOME, 'absent')), `no kubeconfig at ${join(HOME, 'absent')}`);
  });

  for (const args of [['status'], ['unoffload', 'default'], ['remote', 'add', 'a', '--remote-context=east']]) {
    it(`${args[0]} prefers --kubeconfig to KUBECONFIG, and says when the CRDs are missing`, async () => {
      expectError(await lab.cli([...args, '--kubeconfig', lab.east.kubeconfig]), 'CRD: install Spillway');
    });
  }

  const mistakes = {
    'kubectl create namespace absent': ['offload', 'absent'],
    'name exactly one namespace': ['offload', 'a', 'b'],
    'expected "(", but found "eu"': ['offload', 'default', '-l', 'region in eu'],
    'needs --remote-namespace-name': ['offload', 'default', '--namespace-mapping-strategy=SelectedName'],
    'its contexts are: home': ['status', '--context=other'],
    'write it as key=value': ['remote', 'add', 'a', '--label=region'],
    'say which cluster to add': ['remote', 'add', 'a'],
  };
  concurrently(
    Object.fromEntries(
      Object.entries(mistakes).map(([message, args]) => [
        `answers "${args.join(' ')}" with the cause`,
        async () => expectError(await lab.cli(args), message),
      ]),
    ),
  );
});
