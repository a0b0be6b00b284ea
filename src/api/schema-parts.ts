import { z } from 'zod';
import { DURATION_PATTERN } from './duration.ts';
import { QUANTITY_PATTERN } from './quantity.ts';

/** CEL rules, which the API server checks. */
export const rules = (...list: { rule: string; message: string }[]) => ({ 'x-kubernetes-validations': list });

/** For an optional text field, on the object that has it. Absent and empty are the same. */
export const immutable = (field: string, message: string) => ({
  rule: `(has(self.${field}) ? self.${field} : '') == (has(oldSelf.${field}) ? oldSelf.${field} : '')`,
  message,
});

export const dnsLabel = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, 'must be lower-case letters, digits and hyphens');
/** With its prefix, the virtual node's name must fit in a label value. */
export const remoteName = dnsLabel.max(54);
export const dnsLabelOrEmpty = z
  .string()
  .max(63)
  .regex(/^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$/, 'must be lower-case letters, digits and hyphens');
export const dnsName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/, 'must be lower-case letters, digits, dots and hyphens');
export const labelKey = z
  .string()
  .max(317)
  .regex(/^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/, 'must be a label key');
export const labelValue = z
  .string()
  .max(63)
  .regex(/^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$/, 'must be a label value');

function requirement(operators: [string, ...string[]]) {
  return z
    .object({
      key: labelKey.describe('The label to test.'),
      operator: z.enum(operators).describe('How the label relates to the values.'),
      values: z.array(labelValue).max(256).optional().describe('The values to compare with.'),
    })
    .meta(
      rules(
        {
          rule: "(self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)",
          message: 'Exists and DoesNotExist take no values; every other operator needs some',
        },
        ...(operators.includes('Gt')
          ? [
              {
                rule: "!(self.operator in ['Gt', 'Lt']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]+$'))",
                message: 'Gt and Lt take one whole number',
              },
            ]
          : []),
      ),
    );
}

const SET_OPERATORS: [string, ...string[]] = ['In', 'NotIn', 'Exists', 'DoesNotExist'];
const nodeRequirements = z.array(requirement([...SET_OPERATORS, 'Gt', 'Lt'])).max(64);
/** A `matchFields` entry. It goes into pods, where Kubernetes allows only `metadata.name` with one value. */
const nameRequirement = z.object({
  key: z.enum(['metadata.name']).describe('The field to test.'),
  operator: z.enum(['In', 'NotIn']).describe('Whether the name is the value.'),
  values: z.array(dnsName).min(1).max(1).describe('One name.'),
});

export const nodeSelectorTerm = z.object({
  matchExpressions: nodeRequirements.optional().describe('Requirements on labels, which must all hold.'),
  matchFields: z
    .array(nameRequirement)
    .max(64)
    .optional()
    .describe('Requirements on metadata.name, which must all hold.'),
});

export const labelSelector = z.object({
  matchLabels: z.record(z.string(), labelValue).optional().describe('Labels that must all be present.'),
  matchExpressions: z.array(requirement(SET_OPERATORS)).max(64).optional().describe('Requirements that must all hold.'),
});

const condition = z.object({
  type: z.string().describe('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it holds.'),
  reason: z.string().optional().describe('The cause, in one word.'),
  message: z.string().optional().describe('The cause, and what to do about it.'),
  lastTransitionTime: z.string().optional().describe('When the status last changed.'),
  observedGeneration: z.int().optional().describe('The generation of the spec that this describes.'),
});

export const conditions = z
  .array(condition)
  .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] });

export type Condition = z.infer<typeof condition>;

/** The condition with its transition time: the earlier one if the status is the same, or else now. */
export function stamped<C extends { status: string }>(
  next: C,
  earlier: { status: string; lastTransitionTime?: string } | undefined,
  now: string,
): C & { lastTransitionTime: string } {
  return { ...next, lastTransitionTime: (earlier?.status === next.status && earlier.lastTransitionTime) || now };
}

export const duration = z.string().max(32).regex(DURATION_PATTERN, 'must be a duration such as 30s or 15m');

export const durationOrNever = z
  .string()
  .max(32)
  .regex(new RegExp(`^Never$|${DURATION_PATTERN.source}`), 'must be Never, or a duration such as 5m');

export const quantity = z
  .union([z.int().min(0), z.string().max(64).regex(QUANTITY_PATTERN)])
  .meta({ 'x-kubernetes-int-or-string': true, minimum: 0, maxLength: 64 });
export const quantities = z.record(z.string(), quantity);

export const budget = quantities.meta({
  maxProperties: 64,
  ...rules({
    rule: "self.all(name, !name.startsWith('limits.') && !name.startsWith('count/'))",
    message: 'a budget is on requests: use names such as cpu, memory and pods',
  }),
});

export const PRICE_PATTERN = /^(\d{1,12}(\.\d{1,12})?|\.\d{1,12})$/;
const price = z
  .union([z.int().min(0), z.string().max(32).regex(PRICE_PATTERN)])
  .meta({ 'x-kubernetes-int-or-string': true, minimum: 0, maxLength: 32 });
export const prices = z.record(z.string(), price).meta({
  maxProperties: 64,
  ...rules({
    rule: "self.all(name, !name.startsWith('requests.') && !name.startsWith('limits.') && !name.startsWith('count/'))",
    message: 'a price is on a resource that pods request: use names such as cpu, memory and nvidia.com/gpu',
  }),
});

export const taint = z.object({
  key: labelKey.describe("The taint's key."),
  value: labelValue.optional().describe("The taint's value."),
  effect: z
    .enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute'])
    .describe('What becomes of pods that do not tolerate it.'),
});

export const usage = z.record(z.string(), z.string()).optional();
