import { expect } from 'chai';
import { waitingEventsController } from '../../../src/controllers/pods/waiting-events.ts';
import { ONE_SCHEDULER } from '../../support/clusters.ts';
import { aFullHome, standingsOf } from '../../support/full-home.ts';

describe('a terminating pod at home', () => {
  function oneWaiting(options?) {
    const fleet = aFullHome(options);
    fleet.terminate('old-0', 600_000);
    fleet.overflow('pod');
    return fleet;
  }

  it('keeps as many pods from spilling as its room will take, and they say so', async () => {
    const fleet = oneWaiting();
    fleet.overflow('next');
    expect(await standingsOf(fleet, 'pod', 'next')).to.deep.equal(['home', 'east']);
    await waitingEventsController(fleet.parts).reconcile('pod');
    expect(fleet.events.at(-1)).to.include({ pod: 'pod', reason: 'WaitingToSpill' });
  });

  it('holds up no pod that its room would not take', async () => {
    const fleet = aFullHome();
    fleet.terminate('old-0');
    fleet.overflow('pod', { cpu: '2' });
    expect(await fleet.standingOf('pod')).to.equal('east');
  });

  it('holds up a pod for 30 s at most', async () => {
    const fleet = oneWaiting();
    fleet.clock.advance('29s');
    expect(await fleet.standingOf('pod')).to.equal('home');
    fleet.clock.advance('2s');
    expect(await fleet.standingOf('pod')).to.equal('east');
  });

  it('holds up nothing once it is past its grace period', async () => {
    const fleet = aFullHome();
    fleet.terminate('old-0', -10_000);
    fleet.overflow('pod');
    expect(await fleet.standingOf('pod')).to.equal('east');
  });

  it("leaves its room to home's scheduler when it has gone, and lets the pod spill if another takes that", async () => {
    const fleet = oneWaiting();
    fleet.clock.advance();
    fleet.removeFromHome('old-0');
    expect(await fleet.standingOf('pod')).to.equal('home');
    fleet.runAtHome('rival');
    expect(await fleet.standingOf('pod')).to.equal('east');
  });

  it('leaves no room reserved once the pod has been bound at home', () => {
    const fleet = oneWaiting();
    fleet.clock.advance();
    fleet.removeFromHome('old-0');
    fleet.edit('pod', { spec: { nodeName: 'home-0' } });
    expect(fleet.home.inventory.nodes.get('home-0').occupants.size).to.equal(2);
  });

  it('keeps an urgent pod gated until the room is free, so that it preempts nothing meanwhile', async () => {
    const fleet = aFullHome();
    fleet.terminate('old-0');
    fleet.create('pod', { cpu: '1', priority: 1000 });
    expect(await fleet.standingOf('pod')).to.equal('gated');
    fleet.removeFromHome('old-0');
    expect(await fleet.standingOf('pod')).to.equal('home');
  });

  it('holds up no pod under RemoteFirst', async () => {
    const fleet = aFullHome({ policy: { preference: 'RemoteFirst' } });
    fleet.terminate('old-0');
    fleet.create('pod', { cpu: '1' });
    expect(await fleet.standingOf('pod')).to.equal('east');
  });

  it("has the extender refuse the remotes, where home's scheduler calls it", () => {
    const fleet = aFullHome({ install: ONE_SCHEDULER });
    fleet.terminate('old-0');
    for (const name of ['pod', 'next']) fleet.create(name, { cpu: '1' });
    expect(fleet.filter('pod').refusals[0][1]).to.include('terminating pods are about to free');
    expect(fleet.filter('next').ranked).to.deep.equal(['east']);
  });

  it('holds up a pod that kube-scheduler asks about before the watch has brought it', () => {
    const fleet = aFullHome({ install: ONE_SCHEDULER });
    fleet.terminate('old-0');
    fleet.create('pod', { cpu: '1' });
    const pod = fleet.pod('pod');
    fleet.delete('pod');
    const { refusals } = fleet.scheduler.filter({ pod, remotes: ['east'], hasRoomAtHome: false });
    expect(refusals[0][1]).to.include('terminating pods are about to free');
  });
});
