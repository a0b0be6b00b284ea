import { expect } from 'chai';
import { COPIED_FIELDS, DROPPED_FIELDS, REWRITTEN_FIELDS } from '../../src/translation/fields.ts';
import { sharedLab } from '../support/lab.ts';

describe("the API server's pod schema", () => {
  it('has no spec field that is not classed, once, as copied, rewritten or dropped', async () => {
    const { stdout } = await (await sharedLab()).home.kubectl(['get', '--raw', '/openapi/v3/api/v1']);
    const fields = Object.keys(JSON.parse(stdout).components.schemas['io.k8s.api.core.v1.PodSpec'].properties);
    const classed = [...COPIED_FIELDS, ...Object.keys(REWRITTEN_FIELDS), ...Object.keys(DROPPED_FIELDS)];
    expect(fields).to.include('containers');
    expect(fields.filter((field) => classed.filter((each) => each === field).length !== 1)).to.deep.equal([]);
  });
});
