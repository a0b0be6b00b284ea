import { expect } from 'chai';
import { runGangTrial } from './gangs.ts';
import { runServiceTrial } from './services.ts';
import { Stage } from './stage.ts';
import { LEAST_PODS, runTrial } from './trial.ts';

describe('a short fault run', function () {
  this.timeout(240_000);
  const stage = new Stage();
  before(() => stage.start());
  after(() => stage.stop());

  it('starts no pod twice, kills none, and leaves nothing behind', async () => {
    const { problems, summary } = await runTrial(stage, 1, LEAST_PODS);
    expect(problems, summary).to.deep.equal([]);
  });

  it('splits no gang, leaves none half started, and preempts for no pod that goes elsewhere', async () => {
    const { problems, summary } = await runGangTrial(stage, 1);
    expect(problems, summary).to.deep.equal([]);
  });

  it('returns one pod of a workload at a time, and makes and keeps one remote claim for each claim', async () => {
    const { problems, summary } = await runServiceTrial(stage, 1);
    expect(problems, summary).to.deep.equal([]);
  });
});
