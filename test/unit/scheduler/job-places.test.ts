import { expect } from 'chai';
import { aScheduler, ONE_SCHEDULER } from '../../support/clusters.ts';
import { ownedBy } from '../../support/objects.ts';

const FOUR = { cpu: '4' };

describe('a Job whose pods set a subdomain', () => {
  const member = { cpu: '1', subdomain: 'mpi', metadata: ownedBy('Job') };

  it('follows its first pod before that is bound, but not once that promise has expired', () => {
    const lab = aScheduler(
      { east: [{ cpu: '1' }], west: [{ cpu: '1' }] },
      { podOffloadingStrategy: 'LocalAndRemote' },
      ONE_SCHEDULER,
    );
    for (const name of ['first', 'second']) lab.create(name, member);
    expect(lab.filter('first', true).ranked).to.deep.equal([]);
    expect(lab.filter('second').refusals[0][1]).to.include('its other pods are at home');
    lab.clock.advance('31s');
    expect(lab.reservedOn('second')).to.equal('east');
  });
});

describe('a Job that stays in one cluster', () => {
  const member = { cpu: '1', subdomain: 'workers', metadata: ownedBy('Job') };

  it('does not let a pod go home while the queue has reserved a remote for it', () => {
    const lab = aScheduler({ east: [] }, { podOffloadingStrategy: 'LocalAndRemote' }, ONE_SCHEDULER);
    lab.create('first', member);
    lab.filter('first');
    lab.addNode('east', 'east-1', FOUR);
    expect(lab.reservedOn('first')).to.equal('east');
    expect(lab.filter('first', true).homeRefusal).to.equal('room is reserved for the pod on east');
  });

  it('is no longer tied to the cluster of a pod that has lost its owner', () => {
    const lab = aScheduler({ east: [FOUR], west: [FOUR] });
    lab.create('first', member);
    lab.bind('first', 'west');
    lab.edit('first', { metadata: { ownerReferences: undefined } });
    lab.delete('first');
    lab.create('second', member);
    expect(lab.filter('second').ranked).to.deep.equal(['east']);
  });
});
