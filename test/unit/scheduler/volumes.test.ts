import { expect } from 'chai';
import { memberOf } from '../../support/gangs.ts';
import { aSiteWithStorage } from '../../support/storage.ts';
import { aHomeClass, mounting, withScratch } from '../../support/volumes.ts';

const onWest = { nodeSelector: { 'spillway.dev/cluster': 'west' } };
const refusalsOf = (site, name, options) => {
  site.create(name, options);
  return site
    .filter(name)
    .refusals.map((pair) => pair.join(': '))
    .join('; ');
};

describe('placing a pod with volumes', () => {
  it('makes the pod remote-only, passes one remote, and keeps its room until the claim is bound', () => {
    const site = aSiteWithStorage();
    site.claim('data');
    site.create('pod', mounting('data'));
    expect(site.filter('pod', true))
      .to.deep.include({ ranked: ['east'] })
      .and.have.property('homeRefusal')
      .that.includes('data');
    site.clock.advance('5m');
    expect(site.reservedOn('pod')).to.equal('east');
  });

  it('sends a second pod of a new claim to the same remote', () => {
    const site = aSiteWithStorage();
    site.claim('data');
    site.create('first', { ...mounting('data'), ...onWest });
    site.filter('first');
    expect(refusalsOf(site, 'second', mounting('data'))).to.include(
      'east: the claim data is about to be provisioned on west',
    );
    expect(site.reservedOn('second')).to.equal('west');
  });

  it("goes back to its volume although a cheaper remote has room, and waits if the volume's node is full", async () => {
    const site = aSiteWithStorage();
    site.claim('data');
    await site.start('first', { ...mounting('data'), ...onWest });
    site.bindThere(site.remoteClaims[0], 'west-1');
    site.delete('first');
    site.run('filler', { cpu: '4', nodeSelector: { 'kubernetes.io/hostname': 'west-1' } });
    await site.start('second', { ...mounting('data'), cpu: '1' });
    expect(site.whyWaiting('second')).to.match(
      /east: the claim data is on west; west: .*1 has less than 1 cpu.*1 is out of reach of the volume of the claim data/,
    );
    site.delete('filler');
    await site.carryOn();
    expect(site.copyOf('second').pod.spec).to.deep.include({
      nodeName: 'west-1',
      volumes: [{ name: 'data', persistentVolumeClaim: { claimName: site.remoteClaims[0].metadata.name } }],
    });
  });

  it("keeps to the allowedTopologies of the remote's class", () => {
    const site = aSiteWithStorage(
      {},
      { allowedTopologies: [{ matchLabelExpressions: [{ key: 'zone', values: ['b'] }] }] },
    );
    site.create('pod', withScratch());
    site.filter('pod');
    expect(site.scheduler.reservations.get('pod').occupant.nodeName).to.equal('east-1');
  });

  it('lets one pod at a time have a ReadWriteOncePod claim', async () => {
    const site = aSiteWithStorage();
    site.claim('data', { accessModes: ['ReadWriteOncePod'] });
    for (const name of ['first', 'second']) site.create(name, mounting('data'));
    for (const name of ['first', 'second']) site.filter(name);
    expect(site.whyWaiting('second')).to.include('another pod has the ReadWriteOncePod claim');
    site.delete('first');
    expect(site.reservedOn('second')).to.equal('east');
  });

  it('says that no remote has the class', () => {
    const site = aSiteWithStorage();
    site.put(site.home.storage.classes, aHomeClass('fast', 'nvme'));
    expect(refusalsOf(site, 'pod', withScratch({ storageClassName: 'fast' }))).to.match(
      /east: the remote has no StorageClass nvme.*; west: /,
    );
  });

  it('says that the claims are on two remotes, or on a remote and at home', async () => {
    const site = aSiteWithStorage();
    for (const name of ['one', 'two']) site.claim(name);
    site.claim('local', { storageClassName: 'local' });
    await site.start('first', mounting('one'));
    await site.start('second', { ...mounting('two'), ...onWest });
    expect(refusalsOf(site, 'both', mounting('one', 'two'))).to.include('one on east and two on west');
    expect(refusalsOf(site, 'mixed', mounting('one', 'local'))).to.match(
      /both on a remote \(one\) and at home.*claim local/,
    );
  });

  it("does not let a claim use another claim's volume by naming it", async () => {
    const site = aSiteWithStorage();
    site.claim('data');
    await site.start('owner', mounting('data'));
    site.claim('other', { volumeName: [...site.home.storage.volumes.keys()][0] });
    expect(refusalsOf(site, 'pod', mounting('other'))).to.include('it is not bound to its volume');
  });

  it('opens the virtual nodes to a pod that is created before its claim', async () => {
    const site = aSiteWithStorage();
    await site.start('pod', mounting('data'));
    expect(site.reservedOn('pod')).to.equal(undefined);
    site.claim('data');
    await site.carryOn();
    expect(site.running('pod')).to.deep.equal(['east']);
  });

  it('says what to do if the credential may not manage claims', () => {
    const site = aSiteWithStorage();
    site.remotes.get('east').connection.setHealth({ denied: ['persistentvolumeclaims'] });
    expect(refusalsOf(site, 'pod', withScratch())).to.include('east: the credential may not manage volumes there');
    expect(site.reservedOn('pod')).to.equal('west');
  });

  it('counts reserved and provisioned claims against a budget, each once, for as long as the volume exists', async () => {
    const site = aSiteWithStorage({ budget: { storage: '3Gi' } });
    for (const name of ['one', 'two']) site.claim(name, { size: '2Gi' });
    for (const [name, claim] of Object.entries({ first: 'one', sharing: 'one', second: 'two' }))
      site.create(name, mounting(claim));
    expect(['first', 'sharing', 'second'].map((name) => site.reservedOn(name))).to.deep.equal([
      'east',
      'east',
      undefined,
    ]);
    await site.carryOn();
    site.markUnschedulable('first');
    await site.carryOn();
    for (const name of ['first', 'sharing']) site.delete(name);
    expect(site.whyWaiting('second')).to.include('(3Gi storage) is spent');
    site.remove(site.home.storage.claims, site.home.storage.claims.get('team/one'));
    for (let step = 0; step < 2; step++) await site.provision();
    expect(site.reservedOn('second')).to.equal('east');
  });

  for (const name of [
    'requests.storage',
    'persistentvolumeclaims',
    'standard.storageclass.storage.k8s.io/requests.storage',
  ]) {
    it(`counts claims against a remote quota on ${name}`, () => {
      const site = aSiteWithStorage();
      const hard = { [name]: name.endsWith('storage') ? '1536Mi' : '1' };
      site.put(site.cache('east').quotas, { metadata: { namespace: 'team-home', name: 'disks' }, spec: { hard } });
      site.create('first', withScratch());
      expect(site.filter('first').ranked).to.deep.equal(['east']);
      expect(refusalsOf(site, 'second', withScratch()))
        .to.include('east: the ResourceQuota disks')
        .and.include(name);
    });
  }

  it("counts every member's scratch disk for a gang", async () => {
    const site = aSiteWithStorage({ budget: { storage: '2Gi' } });
    for (const name of ['a', 'b', 'c']) site.create(name, memberOf('gang', 3, withScratch()));
    await site.settleAndExplain();
    expect(site.reasonOn('a').message).to.include('it needs 3Gi storage');
  });
});
