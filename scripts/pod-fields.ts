import { COPIED_FIELDS, DROPPED_FIELDS, REWRITTEN_FIELDS } from '../src/translation/fields.ts';
import { code, page, table } from './markdown.ts';

const rows = [
  ...COPIED_FIELDS.map((field) => [code(field), 'copied', '']),
  ...Object.entries(REWRITTEN_FIELDS).map(([field, how]) => [code(field), 'rewritten', how]),
  ...Object.entries(DROPPED_FIELDS).map(([field, why]) => [code(field), 'dropped', why]),
].toSorted(([first = ''], [second = '']) => (first < second ? -1 : 1));

export const podFieldsPage = page(
  'Pod fields',
  "What becomes of each field of a pod's `spec` in [its copy](../pods.md). A field that is not listed is copied.",
  table(['Field', 'In the copy', 'Notes'], rows),
);
