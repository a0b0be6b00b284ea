// Small readers of ResourceClaims, which the stand-ins and the invariants share.
import { deviceResourceOf } from '../../src/api/devices.ts';
import { ResourceClaims } from '../../src/kube/kinds.ts';
import { sum } from './amounts.ts';

/** The name of the claim behind one entry of `spec.resourceClaims`. One from a template has none until it is generated. */
export const resourceClaimNameOf = (pod, { name, resourceClaimName }) =>
  resourceClaimName ?? pod.status?.resourceClaimStatuses?.find((each) => each.name === name)?.resourceClaimName;

/** The pod's claims in its own cluster, with `undefined` for each that does not exist. */
export const resourceClaimsOf = (server, pod) =>
  (pod.spec.resourceClaims ?? []).map((entry) =>
    server.get(ResourceClaims, { namespace: pod.metadata.namespace, name: resourceClaimNameOf(pod, entry) }),
  );

/** The claims of these pods that exist. One that several of them share is listed once. */
export const distinctClaimsOf = (server, pods) =>
  [...new Set(pods.flatMap((pod) => resourceClaimsOf(server, pod)))].filter(Boolean);

/** The node whose devices the claim has been given. */
export const allocatedNodeOf = (claim) =>
  claim?.status.allocation?.nodeSelector.nodeSelectorTerms[0].matchFields[0].values[0];

export const requestsIn = (claim) => claim.spec.devices.requests.map(({ name, exactly }) => ({ name, ...exactly }));

/** What the claims take of a budget. */
export const deviceAmountsOf = (claims) =>
  sum(
    claims
      .flatMap(requestsIn)
      .map(({ deviceClassName, count }) => ({ [deviceResourceOf(deviceClassName)]: count * 1000 })),
  );
