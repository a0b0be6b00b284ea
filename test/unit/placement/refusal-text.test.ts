import { expect } from 'chai';
import { remedyOf } from '../../../src/placement/reasons.ts';
import { describeRefusals, gistOf } from '../../../src/placement/refusal-text.ts';

describe('the text of several refusals', () => {
  it('begins with the remotes that the pod may use, however many others there are', () => {
    const barred = Array.from({ length: 20 }, (_, index) => ({ remote: `a${index}`, reason: 'policy', message: 'no' }));
    const text = describeRefusals([...barred, { remote: 'west', reason: 'budget', message: 'it is spent' }]);
    expect(text).to.match(/^west: it is spent.*; a6: no; and 13 more cannot take it$/);
  });

  it('has the same gist with other figures, units, plurals and order', () =>
    expect(gistOf('east: 0/3 nodes fit: 2 have less than 2 cpu free (most: 500m), 1 is cordoned. Wait')).to.equal(
      gistOf('east: 0/4 nodes fit: 3 are cordoned, 1 has less than 2 cpu free (most: 1.5). Wait'),
    ));

  for (const [what, first, second] of [
    ['resource', 'east: 1 has less than 2 cpu free', 'east: 1 has less than 2Gi memory free'],
    ['numbered remote', 'gpu-1: is full; gpu-2: is not selected', 'gpu-2: is full; gpu-1: is not selected'],
    [
      'taint',
      'east: 1 has the untolerated taint pool=1:NoSchedule',
      'east: 1 has the untolerated taint pool=2:NoSchedule',
    ],
  ])
    it(`has another gist with another ${what}`, () => expect(gistOf(first)).to.not.equal(gistOf(second)));
});

describe('the remedy for a pod whose selector rules out most nodes', () => {
  const remedyWith = (...causes) =>
    remedyOf({ reason: 'nodeAffinity', message: '', causes: ['nodeAffinity', ...causes] });

  it('is about the nodes that it does select', () => {
    expect(remedyWith('resources')).to.include('Wait for room');
  });

  it('is about the selector if it selects none', () => {
    expect(remedyWith()).to.include('Select labels');
  });
});

describe('the remedy for a pod that lacks room', () => {
  const remedyWith = (...causes) => remedyOf({ reason: 'resources', message: '', causes });

  it('is to wait only if some node is large enough', () => {
    expect(remedyWith('nodeSize', 'resources')).to.include('Wait for room');
    expect(remedyWith('nodeSize', 'taint')).to.equal('Request less, or have larger nodes added');
  });
});
