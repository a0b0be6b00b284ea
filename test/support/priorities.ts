import { PriorityClasses } from '../../src/kube/kinds.ts';

/** The options of a pod that has the class which `addUrgentClass` gives home. */
export const URGENT = { priorityClassName: 'urgent' };

export const addUrgentClass = (lab) =>
  lab.home.client.apply(PriorityClasses, { metadata: { name: 'urgent' }, value: 1000 });
