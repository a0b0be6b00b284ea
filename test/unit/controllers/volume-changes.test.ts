import { expect } from 'chai';
import { provisioned, volumesOf } from '../../support/storage.ts';

describe('lowering a request after an expansion has failed', () => {
  const requesting = (storage) => ({ spec: { resources: { requests: { storage } } } });
  const requestedAndCharged = (site) => [
    site.remoteClaims[0].spec.resources.requests.storage,
    volumesOf(site)[0].metadata.annotations['spillway.dev/requested'],
  ];

  /** The remote has accepted a request for 100Ti, and home's request is then lowered to 2Gi. */
  async function lowered() {
    const site = await provisioned();
    site.editThere({ status: { capacity: { storage: '1Gi' } } });
    site.editClaim('data', requesting('100Ti'));
    await site.provision();
    expect(requestedAndCharged(site)).to.deep.equal(['100Ti', '100Ti']);
    site.editClaim('data', requesting('2Gi'));
    return site;
  }

  it('is passed on, and charged only once the remote has accepted it', async () => {
    const site = await lowered();
    site.refusing = 'east';
    await site.provision();
    expect(requestedAndCharged(site)).to.deep.equal(['100Ti', '100Ti']);
    expect(site.events.at(-1)).to.include({ reason: 'VolumeResizeFailed' });
    site.refusing = undefined;
    await site.provision();
    expect(requestedAndCharged(site)).to.deep.equal(['2Gi', '2Gi']);
  });

  it("stays charged in full while the remote's resizer may still complete the expansion", async () => {
    const site = await lowered();
    for (const storage of ['100Ti', '2Gi']) {
      site.editThere({ status: { allocatedResources: { storage } } });
      await site.provision();
      expect(requestedAndCharged(site)).to.deep.equal(['2Gi', storage]);
    }
  });

  it('is not passed on if the expansion has succeeded after all', async () => {
    const site = await lowered();
    site.editThere({ status: { capacity: { storage: '100Ti' } } });
    await site.provision();
    expect(requestedAndCharged(site)).to.deep.equal(['100Ti', '100Ti']);
  });

  it("does not undo a larger request by the remote's admin or admission", async () => {
    const resized = await lowered();
    await resized.provision();
    for (const site of [resized, await provisioned()]) {
      site.editThere(requesting('10Gi'));
      await site.provision();
      expect(requestedAndCharged(site)).to.deep.equal(['10Gi', '10Gi']);
    }
  });
});

describe('a VolumeAttributesClass on a bound claim', () => {
  it('is refused in an event, and in the status for as long as the claim names it', async () => {
    const site = await provisioned();
    const statusWith = async (volumeAttributesClassName) => {
      site.editClaim('data', { spec: { volumeAttributesClassName } });
      await site.provision();
      return site.home.storage.claims.get('team/data').status.modifyVolumeStatus;
    };
    for (const name of ['gold', 'silver']) {
      expect(await statusWith(name)).to.deep.equal({ targetVolumeAttributesClassName: name, status: 'Infeasible' });
      expect(site.events.at(-1)).to.include({ type: 'Warning', reason: 'VolumeModifyFailed' });
      expect(site.events.at(-1).message).to.include(name).and.include(site.remoteClaims[0].metadata.name);
    }
    const { version } = site;
    await site.provision();
    expect(site.version, 'the number of writes').to.equal(version);
    expect(await statusWith(null)).to.equal(undefined);
  });
});
