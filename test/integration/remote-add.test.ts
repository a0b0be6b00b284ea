import { writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'chai';
import { accountTokenOf } from '../../src/cache/account-token.ts';
import { accountOf } from '../../src/commands/remote-account.ts';
import { addRemote } from '../../src/commands/remote-add.ts';
import { listAnchors } from '../../src/commands/remote-token.ts';
import { ACCOUNT_NAMESPACE, DEFAULT_NAMESPACE as namespace } from '../../src/api/names.ts';
import { identify } from '../../src/cache/credential.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { Nodes, Pods, RemoteClusters, Secrets, ServiceAccounts } from '../../src/kube/kinds.ts';
import { kubeconfigOf, selectContext } from '../../src/kube/kubeconfig.ts';
import { failureOf } from '../support/failures.ts';
import { eventually } from '../support/waiting.ts';
import { bareLab } from './cluster.ts';

describe('remote add', () => {
  let lab, home, east, homeId;
  before(async () => {
    lab = await bareLab();
    [home, east] = [lab.home.client, lab.east.client];
    homeId = await identify(home);
  });

  const add = (name, given = {}, remote = east) =>
    addRemote(home, remote, { name, namespace, labels: {}, ...given }, { timeoutMs: 20_000, report() {} });
  const tokensOf = async (name) =>
    (await listAnchors(east, accountOf(homeId, name))).map(({ metadata }) => metadata.uid);
  const accountExists = async (name) =>
    Boolean(await east.get(ServiceAccounts, { name: accountOf(homeId, name).name, namespace: ACCOUNT_NAMESPACE }));

  async function stored(name, key = 'kubeconfig') {
    const { data } = await home.get(Secrets, { name, namespace });
    return selectContext([{ origin: name, content: Buffer.from(data[key], 'base64').toString() }]);
  }

  it("stores a self-contained token that can do Spillway's work, and not an admin's", async () => {
    const { cluster, user } = east.transport.access;
    writeFileSync(join(lab.dir, 'east-ca.crt'), cluster['certificate-authority-data'], 'base64');
    const byFile = { cluster: { server: cluster.server, 'certificate-authority': 'east-ca.crt' }, user };
    const file = join(lab.dir, 'by-file.kubeconfig');
    writeFileSync(file, JSON.stringify(kubeconfigOf(byFile, 'east')));
    const result = await lab.cli(['remote', 'add', 'minted', '--remote-kubeconfig', file, '--label=a=b', '--no-wait']);
    expect(result, result.stderr).to.include({ code: 0, stdout: 'remotecluster.spillway.dev/minted created\n' });
    expect((await home.get(RemoteClusters, { name: 'minted' })).metadata.labels).to.deep.equal({ a: 'b' });

    const access = await stored('minted');
    expect(access.cluster).to.deep.equal(cluster);
    expect(Object.keys(access.user).filter((field) => access.user[field])).to.deep.equal(['token']);
    const client = new KubeClient(access);
    for (const kind of [Nodes, Pods]) expect(await client.list(kind)).to.be.an('array');
    for (const kind of [Secrets, ServiceAccounts]) expect(await failureOf(client.list(kind))).to.include({ code: 403 });
    expect(await failureOf(client.delete(Nodes, { name: 'any' }))).to.include({ code: 403 });
  });

  it('grants nodes/proxy only with --stats, keeps it through a rotation, and takes it back', async () => {
    const account = `--as=system:serviceaccount:${ACCOUNT_NAMESPACE}:${accountOf(homeId, 'usage').name}`;
    for (const [flag, answer] of [
      ['', 'no'],
      ['--stats', 'yes'],
      ['', 'yes'],
      ['--no-stats', 'no'],
    ]) {
      const args = ['remote', 'add', 'usage', '--remote-kubeconfig', lab.east.kubeconfig, '--no-wait', flag];
      const result = await lab.cli(args.filter(Boolean));
      expect(result.code, result.stderr).to.equal(0);
      await eventually(async () => {
        const { stdout } = await lab.east.kubectl(['auth', 'can-i', 'get', 'nodes', '--subresource=proxy', account]);
        expect(stdout.trim(), flag).to.equal(answer);
      });
    }
  });

  it("finds the remote among home's contexts, and says so when Spillway never answers", async () => {
    const env = { KUBECONFIG: [lab.east.kubeconfig, join(lab.dir, 'absent'), lab.home.kubeconfig].join(delimiter) };
    const args = ['remote', 'add', 'listed', '--context=home', '--remote-context=east', '--timeout=3s'];
    const { code, stderr } = await lab.cli(args, { env });
    expect(stderr)
      .to.match(/^waiting for RemoteCluster listed/m)
      .and.to.match(/^error: gave up .* is it running\?$/m);
    expect(code).to.equal(1);
    expect((await stored('listed')).cluster.server).to.equal(east.transport.access.cluster.server);
  });

  it("rotates the token, and keeps the RemoteCluster's other fields and the Secret's other keys", async () => {
    const spec = {
      kubeconfigSecretRef: { name: 'shared', key: 'mine' },
      podSecurity: 'Privileged',
      namespaceSelector: { matchLabels: { team: 'a' } },
    };
    await home.create(Secrets, { metadata: { name: 'shared', namespace }, data: { other: 'a2VwdA==' } });
    await home.create(RemoteClusters, { metadata: { name: 'rotated', labels: { old: 'kept' } }, spec });
    await add('rotated');
    await add('bystander');
    const first = await stored('shared', 'mine');
    const { cluster, created } = await add('rotated', { labels: { new: 'added' }, sharing: 'Fair' });

    expect(created).to.equal(false);
    expect(cluster.spec).to.deep.include({ ...spec, sharing: 'Fair' });
    expect(cluster.metadata.labels).to.deep.equal({ old: 'kept', new: 'added' });
    expect((await home.get(Secrets, { name: 'shared', namespace })).data.other).to.equal('a2VwdA==');
    expect(await tokensOf('bystander')).to.have.length(1);
    expect(await new KubeClient(await stored('shared', 'mine')).list(Nodes)).to.be.an('array');
    // The API server remembers a good token for ten seconds.
    const old = new KubeClient(first);
    await eventually(async () => expect(await failureOf(old.list(Nodes))).to.include({ code: 401 }));
  });

  it('keeps the old token, and only that, when the new one cannot be stored', async () => {
    await add('frozen');
    const before = await tokensOf('frozen');
    await home.patch(Secrets, { name: 'frozen', namespace }, { immutable: true });
    expect((await failureOf(add('frozen'))).message).to.include('immutable');
    expect(await tokensOf('frozen')).to.deep.equal(before);
  });

  it('leaves the stored token valid when rotations race', async () => {
    await add('raced');
    await Promise.allSettled([add('raced'), add('raced'), add('raced')]);
    const { anchor } = accountTokenOf(await stored('raced'), accountOf(homeId, 'raced').name);
    expect(await tokensOf('raced')).to.deep.equal([anchor.uid]);
  });

  it('refuses a kubeconfig that leads to another cluster than before', async () => {
    const metadata = { name: 'moved' };
    await home.create(RemoteClusters, { metadata, spec: { kubeconfigSecretRef: metadata } });
    await home.patch(RemoteClusters, metadata, { status: { clusterId: 'elsewhere' } }, { subresource: 'status' });
    expect((await failureOf(add('moved'))).message)
      .to.include('another cluster')
      .and.include('elsewhere');
    expect(await accountExists('moved')).to.equal(false);
  });

  it("refuses to overwrite someone else's Secret", async () => {
    await home.create(Secrets, { metadata: { name: 'taken', namespace } });
    expect((await failureOf(add('taken'))).message).to.include('already holds something else');
  });

  it('asks for an admin when the credential may not create the account', async () => {
    await add('modest');
    const error = await failureOf(add('second-hand', {}, new KubeClient(await stored('modest'))));
    expect(error.message).to.match(/^on the remote: .*forbidden.*admins$/);
  });

  const refusals = {
    'home itself': ['itself', (name) => add(name, {}, home)],
    'metadata.name: Invalid value': ['Upper', add],
    '--spillway-namespace': ['lost', (name) => add(name, { namespace: 'absent' })],
  };
  for (const [message, [name, attempt]] of Object.entries(refusals)) {
    it(`says "${message}", and leaves nothing behind`, async () => {
      expect((await failureOf(attempt(name))).message).to.include(message);
      expect(await accountExists(name)).to.equal(false);
      expect(await home.get(RemoteClusters, { name })).to.equal(undefined);
    });
  }
});
