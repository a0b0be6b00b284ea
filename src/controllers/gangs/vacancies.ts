import { controllerOf, namespaceOf, uidOf } from '../../api/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { Jobs } from '../../kube/kinds.ts';
import type { Vacancies } from '../../scheduler/gangs/vacancies.ts';
import { makesPods } from '../pods/job-failure.ts';

const POLL_MS = 3000;

/** Frees the room that is kept for a replacement which its Job will never make. Vacancies are few, so it polls. */
export function vacancyController(homeClient: KubeClient, vacancies: Vacancies): Controller {
  return {
    name: 'vacancies',
    watches: [watch(vacancies.source, (vacancy, _, key) => vacancy && key)],
    async reconcile(key) {
      const { pod } = vacancies.source.get(key) ?? {};
      const owner = pod && controllerOf(pod);
      if (!pod || owner?.kind !== Jobs.kind || owner.apiVersion !== Jobs.apiVersion) return undefined;
      const job = await homeClient.get(Jobs, { namespace: namespaceOf(pod), name: owner.name });
      if (job && uidOf(job) === owner.uid && makesPods(job)) return POLL_MS;
      vacancies.close(key);
      return undefined;
    },
  };
}
