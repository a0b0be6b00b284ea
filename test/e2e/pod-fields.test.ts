import { expect } from 'chai';
import { unfamiliarFieldsOf } from '../../src/translation/familiar-fields.ts';
import { COPIED_FIELDS, DROPPED_FIELDS, REWRITTEN_FIELDS } from '../../src/translation/fields.ts';
import { sharedLab } from '../support/lab.ts';

describe("the API server's pod schema", () => {
  let schemas;
  before(async () => {
    const { stdout } = await (await sharedLab()).home.kubectl(['get', '--raw', '/openapi/v3/api/v1']);
    ({ schemas } = JSON.parse(stdout).components);
  });

  it('has no field that Spillway has never heard of, which would cost its pods a dry run', () => {
    function withEveryField(schema) {
      const reference = schema.$ref ?? schema.allOf?.[0].$ref;
      if (reference) return withEveryField(schemas[reference.split('/').at(-1)]);
      if (schema.items) return [withEveryField(schema.items)];
      const fields = Object.entries(schema.properties ?? {}).map(([name, field]) => [name, withEveryField(field)]);
      return schema.additionalProperties ? { key: 'value' } : Object.fromEntries(fields);
    }
    const spec = withEveryField(schemas['io.k8s.api.core.v1.PodSpec']);
    expect(unfamiliarFieldsOf({ ...spec, novelty: 1 })).to.deep.equal(['spec.novelty']);
  });

  it('has no spec field that is not classed, once, as copied, rewritten or dropped', () => {
    const fields = Object.keys(schemas['io.k8s.api.core.v1.PodSpec'].properties);
    const classed = [...COPIED_FIELDS, ...Object.keys(REWRITTEN_FIELDS), ...Object.keys(DROPPED_FIELDS)];
    expect(fields).to.include('containers');
    expect(fields.filter((field) => classed.filter((each) => each === field).length !== 1)).to.deep.equal([]);
  });
});
