import { expect } from 'chai';
import { fieldDroppedIn } from '../../../src/controllers/pods/creation.ts';
import { unfamiliarFieldsOf } from '../../../src/translation/familiar-fields.ts';

describe('the fields that Spillway has never heard of', () => {
  it('are found at any depth, once, and with the fields inside them', () => {
    const container = { securityContext: { capabilities: { ambient: ['NET_BIND_SERVICE'] } } };
    const volumes = [{ name: 'new', cloud: { isEncrypted: true } }];
    expect(unfamiliarFieldsOf({ containers: [container], initContainers: [container], volumes })).to.deep.equal([
      "a container's securityContext.capabilities.ambient",
      'spec.volumes.cloud',
      'spec.volumes.cloud.isEncrypted',
    ]);
  });

  it("do not include the keys of a user's maps, nor fields that are not set", () => {
    const spec = {
      containers: [{ resources: { limits: { 'example.com/gpu': '1' } } }],
      nodeSelector: { constructor: 'x' },
      volumes: [{ csi: { volumeAttributes: { anything: 'x' } } }],
      novelty: undefined,
    };
    expect(unfamiliarFieldsOf(spec)).to.deep.equal([]);
  });

  it('count as dropped if only a part of one is', async () => {
    const dryRun = async () => ({ containers: [], novelty: { first: 1 } });
    expect(await fieldDroppedIn({ containers: [], novelty: { first: 1, second: 2 } }, dryRun)).to.equal(
      'spec.novelty.second',
    );
  });
});
