import { controllerOf, namespaceOf, uidOf, type Job, type Pod, type ReplicaSet } from '../../api/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { Jobs, kindOf, ReplicaSets } from '../../kube/kinds.ts';
import type { Vacancy } from '../../scheduler/scheduler.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import { isWanted } from '../../scheduler/standing.ts';
import { makesPods, podsWantedBy } from '../pods/job-failure.ts';

const POLL_MS = 3000;
const StatefulSets = kindOf<ReplicaSet>('apps/v1', 'StatefulSet');

interface Parts {
  homeClient: KubeClient;
  scheduler: Scheduler;
}

/** Whether the lost member's controller will make another. One of a kind that Spillway does not know may. */
async function mayBeReplaced(
  { homeClient, scheduler }: Parts,
  { pod, gangKey }: Vacancy,
): Promise<boolean | 'unknown'> {
  const { apiVersion, kind, name = '', uid } = controllerOf(pod) ?? {};
  const ownerKind = [Jobs, ReplicaSets, StatefulSets].find(
    (each) => each.kind === kind && each.apiVersion === apiVersion,
  );
  if (!ownerKind) return 'unknown';
  const owner = await homeClient.get<Job | ReplicaSet>(ownerKind, { namespace: namespaceOf(pod), name });
  if (!owner || uidOf(owner) !== uid || owner.metadata.deletionTimestamp) return false;
  if (ownerKind === Jobs && !makesPods(owner as Job)) return false;
  const wanted = ownerKind === Jobs ? podsWantedBy(owner as Job) : ((owner as ReplicaSet).spec?.replicas ?? 1);
  // The room of the controller's other members and of its earlier vacancies is enough for a workload that has shrunk.
  const holdsRoom = (member: Pod) =>
    uidOf(member) !== uidOf(pod) && isWanted(member) && scheduler.reservations.get(uidOf(member));
  const members = [...(scheduler.gangs.get(gangKey)?.members.values() ?? [])].filter(holdsRoom);
  const open = Array.from(scheduler.gangs.vacancies.entries(), ([, vacancy]) => vacancy.pod);
  const earlier = open.slice(0, Math.max(0, open.indexOf(pod)));
  return [...members, ...earlier].filter((each) => controllerOf(each)?.uid === uid).length < (wanted ?? 0);
}

/** Frees the room that is kept for a replacement which will never be made. Vacancies are few, so it polls. */
export function vacancyController(parts: Parts): Controller {
  const { scheduler } = parts;
  const { vacancies } = scheduler.gangs;
  return {
    name: 'vacancies',
    watches: [watch(vacancies, (vacancy, _, key) => vacancy && key)],
    async reconcile(key) {
      const vacancy = vacancies.get(key);
      const outlook = vacancy ? await mayBeReplaced(parts, vacancy) : 'unknown';
      if (!outlook) scheduler.closeVacancy(key);
      return outlook === true ? POLL_MS : undefined;
    },
  };
}
