// Workloads that meet what an earlier home has left on a remote.
import { START_AFRESH_ANNOTATION } from '../../../src/translation/unowned-claims.ts';
import { aClaim, aPod } from '../builders.ts';
import { aNamesake, homeIdOf, labelsOf } from '../lost-home.ts';
import { brief } from './pod-options.ts';

export const LOST_HOME_WORKLOADS = {
  "pod whose claim's namesake has left data": (scenario, id) => {
    const { world, random } = scenario;
    const remote = random.pick(world.remotes);
    const namespace = world.policyOf(id.namespace)?.status?.remoteNamespaceName;
    if (!remote.get({ kind: 'Namespace', metadata: { name: namespace } })) return;
    const data = remote.create(aNamesake(id.name, namespace, labelsOf(homeIdOf(world), remote.name, id.namespace)));
    const claim = world.home.create(aClaim(id));
    world.home.create(aPod({ ...id, ...brief(random), claim: id.name }));
    const annotations = { [START_AFRESH_ANNOTATION]: 'true' };
    scenario.perhapsLater(0.5, () => world.home.patch(claim, { metadata: { annotations } }));
    scenario.undoWithin(60_000, () => remote.delete(data));
  },
};
