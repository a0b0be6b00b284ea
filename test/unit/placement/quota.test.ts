import { expect } from 'chai';
import type { Labels } from '../../../src/api/objects.ts';
import { quotaCounter, type Charged } from '../../../src/placement/filters/quota.ts';
import { podInfoOf } from '../../../src/placement/inventory/pod-info.ts';
import { aPod, type PodOptions } from '../../support/builders.ts';

interface Case {
  name: string;
  hard: Labels;
  used?: Labels;
  scopes?: string[];
  pod?: PodOptions;
  others?: Charged[];
  says?: string;
}

const held = { info: podInfoOf(aPod({ cpu: '1' })) };
const sent = { ...held, copy: held.info.pod };
const limited = (limits: Labels) => ({ container: { resources: { limits } } });

const cases: Case[] = [
  { name: 'admits an exact fit', hard: { cpu: '2' }, used: { cpu: '1' } },
  { name: 'refuses a thousandth more', hard: { cpu: '2' }, used: { cpu: '1001m' }, says: '999m of 2 cpu left' },
  { name: 'adds holds to what is used', hard: { cpu: '2' }, used: { cpu: '1' }, others: [held], says: '0 of 2' },
  { name: 'counts a sent copy once', hard: { cpu: '2' }, used: { cpu: '1' }, others: [sent] },
  { name: 'counts copies that the status lags behind', hard: { cpu: '2' }, others: [sent, sent], says: '0 of 2' },
  { name: 'counts pods', hard: { 'count/pods': '1' }, others: [held], says: 'count/pods' },
  { name: 'counts limits', hard: { 'limits.memory': '1Gi' }, pod: limited({ memory: '2Gi' }), says: 'needs 2Gi' },
  {
    name: 'counts extended resources',
    hard: { 'requests.example.com/gpu': '1' },
    pod: limited({ 'example.com/gpu': '2' }),
    says: 'needs 2',
  },
  { name: 'demands the amounts that it limits', hard: { 'limits.cpu': '9' }, says: 'container main does not set it' },
  { name: 'ignores other kinds of object', hard: { secrets: '0' } },
  { name: 'ignores a pod outside its scope', hard: { pods: '0' }, scopes: ['BestEffort'] },
  { name: 'binds a pod inside its scope', hard: { pods: '0' }, scopes: ['NotTerminating'], says: '0 of 0 pods' },
];

describe('a ResourceQuota', () => {
  for (const { name, hard, used, scopes, pod = { cpu: '1' }, others = [], says } of cases) {
    it(name, () => {
      const quota = { metadata: { name: 'team' }, spec: { hard, scopes }, status: { used } };
      const refusal = quotaCounter(quota, others)(podInfoOf(aPod(pod)));
      if (says) expect(refusal).to.include(says);
      else expect(refusal).to.equal(undefined);
    });
  }
});
