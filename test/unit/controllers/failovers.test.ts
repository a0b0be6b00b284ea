import { expect } from 'chai';
import { FAILOVER_RECHECK_MS, Failovers } from '../../../src/controllers/pods/failovers.ts';
import { aFleet, memberOf } from '../../support/gangs.ts';

const ofReplicaSet = (uid = 'web') => ({
  cpu: '1',
  metadata: { ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: uid, uid, controller: true }] },
});
const MAY_RUN_AT_HOME = { podOffloadingStrategy: 'LocalAndRemote' };

/** Three pods of one ReplicaSet run on east, which has become unreachable. */
async function anOutage(policy = {}, options = ofReplicaSet()) {
  const fleet = aFleet({ east: [{ cpu: '8' }] }, policy);
  for (const index of [0, 1, 2]) fleet.create(`web-${index}`, options);
  await fleet.settle();
  expect(fleet.running('web')).to.deep.equal(['east', 'east', 'east']);
  const loseRemote = (name) => fleet.remotes.get(name).connection.setHealth({ unavailable: 'it is down' });
  loseRemote('east');
  const failovers = new Failovers(fleet.parts);
  failovers.follow(new AbortController().signal);
  /** The pods on that remote that may fail over by now. */
  const approved = (remote = 'east') => {
    fleet.clock.advance(`${FAILOVER_RECHECK_MS}ms`);
    const names = fleet.home
      .podsOn(remote)
      .filter((pod) => pod.status.phase === 'Running' && failovers.hasRoomToReplace(pod, remote))
      .map(({ metadata }) => metadata.name);
    expect(fleet.faults).to.deep.equal([]);
    return names;
  };
  const fail = (name) => fleet.edit(name, { status: { phase: 'Failed' } });
  return { fleet, approved, fail, loseRemote };
}

describe('failing over from an unreachable remote', () => {
  it('waits while no cluster has room, and goes ahead when one has', async () => {
    const { fleet, approved } = await anOutage();
    expect(approved()).to.deep.equal([]);
    fleet.setRemote('west', [{ cpu: '3' }]);
    expect(approved()).to.have.length(3);
  });

  for (const [where, addRoom] of [
    ['on another remote', (fleet) => fleet.setRemote('west', [{ cpu: '1' }])],
    ['at home', (fleet) => fleet.addNode('home', 'home-0', { cpu: '1' })],
    ["in another remote's budget", (fleet) => fleet.setRemote('west', [{ cpu: '8' }], { budget: { cpu: '1' } })],
  ] as const) {
    it(`gives room for one pod ${where} to one, even before its replacement exists`, async () => {
      const { fleet, approved, fail } = await anOutage(MAY_RUN_AT_HOME);
      addRoom(fleet);
      expect(approved()).to.deep.equal(['web-0']);
      fail('web-0');
      expect(approved()).to.deep.equal([]);
    });
  }

  it('leaves the room to the real replacement, and does not count it twice once that is bound', async () => {
    const { fleet, approved, fail } = await anOutage();
    fleet.setRemote('west', [{ cpu: '1' }]);
    fail(approved()[0]);
    fleet.run('web-again', ofReplicaSet());
    expect(fleet.running('web-again')).to.deep.equal(['west']);
    expect(approved()).to.deep.equal([]);
    fleet.addNode('west', 'west-new', { cpu: '1' });
    expect(approved()).to.deep.equal(['web-1']);
  });

  it('stops expecting a replacement that never comes', async () => {
    const { fleet, approved, fail } = await anOutage();
    fleet.setRemote('west', [{ cpu: '1' }]);
    fail(approved()[0]);
    fleet.clock.advance('2m');
    expect(approved()).to.deep.equal(['web-1']);
  });

  it("does not count home's room for a remote-only pod", async () => {
    const { fleet, approved } = await anOutage();
    fleet.addNode('home', 'home-0', { cpu: '8' });
    expect(approved()).to.deep.equal([]);
  });

  it('does not count the room at home that a waiting pod is about to get', async () => {
    const { fleet, approved } = await anOutage(MAY_RUN_AT_HOME);
    for (const [name, cpu] of [
      ['small', '1'],
      ['huge', '99'],
    ]) {
      fleet.create(name, { namespace: 'plain', cpu });
    }
    fleet.addNode('home', 'home-0', { cpu: '2' });
    expect(approved()).to.deep.equal(['web-0']);
  });

  it("counts on each pod's own share of its namespace's budget", async () => {
    const { fleet, approved } = await anOutage({ budget: { cpu: '3' } });
    fleet.setRemote('west', [{ cpu: '8' }]);
    expect(approved()).to.have.length(3);
  });

  it('does not give the same room to the pods of two remotes', async () => {
    const { fleet, approved, loseRemote } = await anOutage();
    fleet.setRemote('north', [{ cpu: '1' }]);
    fleet.run('api', ofReplicaSet('api'));
    loseRemote('north');
    fleet.setRemote('west', [{ cpu: '1' }]);
    expect([approved('north'), approved('east')]).to.deep.equal([['api'], []]);
  });

  it('moves a gang only whole, to one cluster', async () => {
    const { fleet, approved } = await anOutage({}, memberOf('g', 3, ofReplicaSet()));
    for (const name of ['west', 'north']) fleet.setRemote(name, [{ cpu: '2' }]);
    expect(approved()).to.deep.equal([]);
    fleet.addNode('north', 'north-new', { cpu: '1' });
    expect(approved()).to.have.length(3);
  });
});
