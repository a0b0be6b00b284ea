import { expect } from 'chai';
import { timestamp } from '../../../src/api/objects.ts';
import { nominatedStatus } from '../../../src/translation/preemption.ts';
import { gpus } from '../../support/gangs.ts';

/** A remote with these nodes that lets pods preempt others of lower priority. */
export const preempting = (nodes, spec = {}) => ({ nodes, preemption: 'LowerPriority', ...spec });

export async function add(fleet, name, options) {
  fleet.create(name, options);
  await fleet.settle();
}

export const urgent = (count, options = {}) => ({ ...gpus(count), priority: 100, ...options });
export const on = (node) => ({ nodeSelector: { 'kubernetes.io/hostname': node } });

/** Runs the pods, each given as its GPUs and any other options. */
export async function filled(fleet, pods) {
  for (const [name, [count, options]] of Object.entries(pods)) {
    await add(fleet, name, { ...gpus(count), ...options });
    expect(fleet.running(name), name).to.have.length(1);
  }
  return fleet;
}

export async function victimsOf(fleet, options) {
  await add(fleet, 'urgent', options);
  return fleet.stopping;
}

/** Creates the pod `urgent` as an earlier leader left it: unschedulable, and with its nomination recorded. */
export function createNominee(fleet, options, remote, since, nodeName?) {
  fleet.create('urgent', options);
  fleet.markUnschedulable('urgent');
  fleet.edit('urgent', { status: nominatedStatus(fleet.pod('urgent'), remote, since, nodeName) });
}

export function beginDeleting(fleet, name) {
  const deletionTimestamp = timestamp(fleet.clock.nowMs() + 30_000);
  fleet.edit(name, { metadata: { deletionTimestamp, deletionGracePeriodSeconds: 30 } });
}

export async function stopVictims(fleet) {
  for (const name of fleet.stopping) fleet.delete(name);
  await fleet.settle();
}
