import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { parseAllDocuments } from 'yaml';
import { clusterPolicySpec } from '../../../src/api/cluster-policy.ts';
import { matchesSelector } from '../../../src/matching/selectors.ts';
import { withProvisionalWebhooks, withWebhooksFor } from '../../../src/webhook/selecting-webhooks.ts';

const manifest = readFileSync(new URL('../../../manifests/install.yaml', import.meta.url), 'utf8');
const [configuration] = parseAllDocuments(
  manifest.split('---\n').find((each) => each.includes('kind: MutatingWebhook'))!,
);
const charted = configuration.toJS().webhooks;

const aClusterOffloading = (name, policy = {}, namespaceSelector = { matchLabels: { team: name } }) => ({
  metadata: { name },
  spec: clusterPolicySpec.parse({ namespaceSelector, policy }),
});
const addedTo = (webhooks) => webhooks.filter(({ name }) => name.includes('.selected.'));
const webhooksFor = (...all) => withWebhooksFor(all, charted, 'spillway-system');

describe("a ClusterOffloading's webhooks", () => {
  for (const [what, { policy, expected }] of Object.entries({
    Remote: { policy: { podOffloadingStrategy: 'Remote' }, expected: ['pods: Fail'] },
    LocalFirst: { policy: {}, expected: ['local-first: Ignore', 'required: Fail'] },
    RemoteFirst: { policy: { preference: 'RemoteFirst' }, expected: ['remote-first: Ignore', 'required: Fail'] },
  })) {
    it(`are those that a labelled namespace would meet under ${what}, and come first`, () => {
      const webhooks = webhooksFor(aClusterOffloading('ci', policy));
      const added = webhooks.slice(0, -charted.length);
      expect(added.map(({ name, failurePolicy }) => `${name.split('.')[0]}: ${failurePolicy}`)).to.deep.equal(expected);
      expect(webhooks.slice(added.length)).to.deep.equal(charted);
    });
  }

  it('serve only the selected namespaces that have no label yet, and no system namespace', () => {
    const [{ namespaceSelector }] = webhooksFor(aClusterOffloading('ci'));
    const serves = (name, labels) =>
      matchesSelector({ 'kubernetes.io/metadata.name': name, ...labels }, namespaceSelector);
    expect(serves('run-1', { team: 'ci' })).to.equal(true);
    expect(serves('run-1', { team: 'web' })).to.equal(false);
    expect(serves('run-1', { team: 'ci', 'spillway.dev/offloading': 'true' })).to.equal(false);
    for (const name of ['kube-system', 'spillway-system']) expect(serves(name, { team: 'ci' })).to.equal(false);
  });

  it('go with their ClusterOffloading, whose name may have dots', () => {
    const both = webhooksFor(aClusterOffloading('ci'), aClusterOffloading('ci.eu'));
    expect(addedTo(both)).to.have.length(4);
    expect(withWebhooksFor([], both, 'spillway-system')).to.deep.equal(charted);
  });

  it('cannot be taken away, or multiplied, by admission requests', () => {
    const stored = webhooksFor(aClusterOffloading('ci'));
    let webhooks = stored;
    for (let index = 0; index < 100; index++)
      webhooks = withProvisionalWebhooks(aClusterOffloading(`forged-${index % 50}`).spec, webhooks, 'spillway-system');
    expect(webhooks.slice(16)).to.deep.equal(stored);
    expect(new Set(webhooks.map(({ name }) => name)).size).to.equal(webhooks.length);
  });
});
