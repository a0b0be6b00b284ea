// What another home, or this one's predecessor, has on a simulated remote.
import * as names from '../../src/api/names.ts';
import { Namespaces } from '../../src/kube/kinds.ts';
import { microTime } from '../../src/kube/leases.ts';
import { aClaim, aPod, NAMESPACE } from './builders.ts';

export const OTHER_HOME = '01d01d01-0000-4000-8000-000000000000';

export const homeIdOf = (world) => world.home.server.get(Namespaces, { name: 'kube-system' }).metadata.uid;

export const labelsOf = (homeId, remote, homeNamespace = NAMESPACE) => ({
  [names.HOME_LABEL]: homeId,
  [names.HOME_NAMESPACE]: homeNamespace,
  [names.CLUSTER_LABEL]: remote,
});

/** The remote claim that was made for an earlier home claim of that name. */
export function aNamesake(name, namespace, labels) {
  const { metadata, spec, kind } = aClaim({ name: `${name}-0123456789`, namespace });
  const annotations = { [names.HOME_UID_ANNOTATION]: 'earlier' };
  return { kind, metadata: { ...metadata, labels, annotations }, spec: { ...spec, storageClassName: 'standard' } };
}

/** The other home's Lease, namespace, claim `data` and pod `db-0`, on east. */
export function workOfOtherHome(beatMs = 1) {
  const [namespace, labels] = [`${NAMESPACE}-${OTHER_HOME.slice(0, 8)}`, labelsOf(OTHER_HOME, 'east')];
  const name = names.accountNameOf(OTHER_HOME, 'east');
  return {
    lease: {
      kind: 'Lease',
      metadata: { namespace: names.ACCOUNT_NAMESPACE, name },
      spec: { renewTime: microTime(beatMs) },
    },
    namespace: { kind: 'Namespace', metadata: { name: namespace, labels } },
    claim: aNamesake('data', namespace, labels),
    pod: aPod({ name: 'db-0', namespace, labels }),
  };
}
