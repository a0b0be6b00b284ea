// Whether an offer meets a need and, if not, what would help. No text here names the remote, since its reader knows that.
import { IGNORE_ANNOTATION, SELF_CONTAINED_ANNOTATION } from '../../api/names.ts';
import { keyOf, namespaceOf, type Service } from '../../api/objects.ts';
import { labelOf } from '../../matching/selectors.ts';
import { whyNotMirrorable } from '../../translation/network-policies.ts';
import { isOpen, isTcp, tcpPortsOf, type Openings } from '../../translation/open-services.ts';
import { isAlias, isApiService, isHeadless } from '../../translation/services.ts';

import type { Call, Need } from './need.ts';
import type { Offer } from './offer.ts';

export interface Shortfall {
  /** A clause that follows the need's evidence. */
  cause: string;
  /** A clause in the imperative. There is none if no remote could ever meet the need. */
  remedy?: string;
}

export interface UnmetNeed extends Shortfall {
  need: Need;
}

type NeedOf<Kind> = Extract<Need, { kind: Kind }>;

const sameNameRemedy = (namespace: string) =>
  `have an admin offload the namespace ${namespace} with the namespaceMappingStrategy EnforceSameName (after "spillway unoffload --drain", if it has a policy)`;

const guarded = (policy: string, what: string): Shortfall => ({
  cause: `but on a remote its NetworkPolicy ${policy} would allow only copies as peers, and so block ${what}`,
  remedy: 'give that policy a rule with no peers for those ports',
});

const BY_ADDRESS = { cause: 'which means nothing on a remote', remedy: "use the Service's name instead" };
const ROUTE = 'ask an admin for a remote whose network is Routed';

const carriesUdp = ({ spec }: Service): boolean => !!spec?.ports?.some((port) => !isTcp(port));

/** What an admin has to do so that the namespace's copies may call the Service. */
export function openingRemedy(service: Service, namespace: string): string {
  return isApiService(service)
    ? "have an admin set the policy's apiAccess to Home"
    : `have an admin run "spillway offload ${namespace} --service ${keyOf(service.metadata)}"`;
}

function checkCallThroughTunnel(
  call: Call,
  need: NeedOf<'CallsService'>,
  offer: Offer,
  openings: Openings,
): Shortfall | undefined {
  const { service, form, target } = call;
  if (form === 'address') return BY_ADDRESS;
  if (!isOpen(service, openings))
    return {
      cause: 'which is not open to this namespace through the tunnel',
      remedy: openingRemedy(service, openings.namespace),
    };
  if (isAlias(service)) {
    const beyond = target && checkCallThroughTunnel(target, need, offer, openings);
    return (
      beyond && {
        ...beyond,
        cause: `which is an alias of the Service ${target.service.metadata.name}, ${beyond.cause}`,
      }
    );
  }
  if (need.isInStartHook)
    return {
      cause: "and its postStart hook would wait for that before the tunnel knows the pod's address",
      remedy: 'give the pod an init container, during which its address is reported',
    };
  const isLocal = () => namespaceOf(service) === openings.namespace && need.isServedOn(call, offer);
  if (tcpPortsOf(service).length > 0 || isLocal()) return undefined;
  return {
    cause: 'which lists no TCP port, and a tunnel carries only those',
    remedy: `list its TCP ports in the Service, or ${ROUTE}`,
  };
}

function checkName({ service, form }: Call, offer: Offer, isOwn: boolean): Shortfall | undefined {
  const namespace = namespaceOf(service);
  if (form === 'address') return BY_ADDRESS;
  if (form === 'short' || offer.namespaceFor(namespace) === namespace) return undefined;
  const cause = 'by a name that holds its namespace, which has another name there';
  if (form === 'foreseen') return offer.reach.betweenPods ? undefined : { cause, remedy: sameNameRemedy(namespace) };
  return isOwn
    ? {
        cause,
        remedy: `use the short name ${service.metadata.name}, or ${sameNameRemedy(namespace)}`,
      }
    : { cause: 'whose namespace has no namesake there', remedy: sameNameRemedy(namespace) };
}

function checkCall(call: Call, need: NeedOf<'CallsService'>, offer: Offer, namespace: string): Shortfall | undefined {
  const { service, target } = call;
  if (offer.tunnel) return checkCallThroughTunnel(call, need, offer, offer.tunnel);
  if (isApiService(service)) {
    return {
      cause: "which over there is the remote's own API server",
      remedy: "have it read the variable KUBERNETES_SERVICE_HOST instead, and set the policy's apiAccess to Home",
    };
  }
  const misnamed = checkName(call, offer, namespaceOf(service) === namespace);
  if (isAlias(service)) {
    const beyond = misnamed ? undefined : target && checkCall(target, need, offer, namespace);
    const cause = `which is an alias of the Service ${target?.service.metadata.name}, ${beyond?.cause}`;
    return misnamed ?? (beyond && { ...beyond, cause });
  }
  if ((offer.reach.toHome && !need.guard) || need.isServedOn(call, offer)) return misnamed;
  if (offer.reach.toHome && need.guard) return misnamed ?? guarded(need.guard, 'its calls to home');
  const route = `run that Service's pods on the same remote, or ask an admin for a remote whose network is Routed or Tunnel`;
  return {
    cause: `which pods there cannot reach, since the network is ${offer.network}`,
    remedy: misnamed ? `${route}. Then ${misnamed.remedy}` : route,
  };
}

function checkCalled({ service, guard }: NeedOf<'IsCalled'>, { reach, network, tunnel }: Offer): Shortfall | undefined {
  if (tunnel)
    return service && carriesUdp(service)
      ? { cause: 'and a tunnel would not carry its UDP or SCTP ports', remedy: ROUTE }
      : undefined;
  if (reach.fromHome) return guard ? guarded(guard, 'callers at home') : undefined;
  const route = 'ask an admin for a remote whose network is Routed or Tunnel';
  if (!service) return { cause: `and would have no address at home, since the network is ${network}`, remedy: route };
  const outcome = isHeadless(service) ? 'has no name at home' : 'reads Ready, but gets no traffic from home';
  return {
    cause: `and could not reach it on an ${network} network`,
    remedy: `${route}, or annotate the Service ${IGNORE_ANNOTATION}=true, after which such a pod ${outcome}`,
  };
}

function checkStorage({ driver }: NeedOf<'Storage'>, { csiDrivers, remote }: Offer): Shortfall | undefined {
  if (!driver)
    return {
      cause: "which only home's nodes are known to reach",
      remedy: "use a claim that the policy's volumeClaims map",
    };
  if (!csiDrivers) {
    return {
      cause: "and the remote's credential may not read CSI drivers",
      remedy: `have an admin run "spillway remote add ${remote}" again, with a credential for the whole cluster`,
    };
  }
  if (csiDrivers.get(driver)?.spec.volumeLifecycleModes?.includes('Ephemeral')) return undefined;
  return {
    cause: 'which the remote does not offer for inline volumes',
    remedy: "ask the remote's admin to install it",
  };
}

function checkNetworkPolicy({ policy }: NeedOf<'NetworkPolicy'>, offer: Offer): Shortfall | undefined {
  const obstacle = whyNotMirrorable(policy);
  if (obstacle) return { cause: `and cannot be mirrored, because ${obstacle}` };
  if (offer.mirrorsNetworkPolicies) return undefined;
  return {
    cause: "and the remote's credential may not manage NetworkPolicies",
    remedy: `have an admin run "spillway remote add ${offer.remote}" again`,
  };
}

/** What the offer lacks of this need of a pod in that home namespace. */
export function shortfallOf(need: Need, offer: Offer, namespace: string): Shortfall | undefined {
  switch (need.kind) {
    case 'CallsService':
      return checkCall(need, need, offer, namespace);
    case 'IsCalled':
      return checkCalled(need, offer);
    case 'HomeApi':
      return offer.hasHomeApi
        ? undefined
        : { cause: 'and a copy has no token', remedy: "have an admin set the policy's apiAccess to Home" };
    case 'CloudIdentity':
      return {
        cause: "whose identity only home's nodes can give",
        remedy: "project a token for the cloud, and have an admin add its audience to the policy's tokenAudiences",
      };
    case 'Storage':
      return checkStorage(need, offer);
    case 'NodeLabel':
      return labelOf(offer.nodeLabels, need.key) === undefined
        ? { cause: 'which the virtual node lacks', remedy: 'remove the exclusive placement' }
        : undefined;
    case 'NetworkPolicy':
      return checkNetworkPolicy(need, offer);
  }
}

export function* unmetAmong(needs: Need[], offer: Offer, namespace: string): Iterable<UnmetNeed> {
  for (const need of needs) {
    const shortfall = shortfallOf(need, offer, namespace);
    if (shortfall) yield { need, ...shortfall };
  }
}

export const describeCause = ({ need, cause }: UnmetNeed): string => `${need.evidence}, ${cause}`;

/** The cause and its remedy. `purpose` begins the sentence that has the remedy. */
export function describeUnmet(unmet: UnmetNeed, purpose = 'To let it leave'): string {
  const sentences = [describeCause(unmet), unmet.remedy && `${purpose}, ${unmet.remedy}`];
  if (unmet.need.kind !== 'NetworkPolicy')
    sentences.push(`If the pod does not need that, annotate it ${SELF_CONTAINED_ANNOTATION}: "true"`);
  return sentences.filter(Boolean).join('. ');
}

/** For a pod that is sent, or has been sent, to a remote that does not meet the need. */
export const describeLack = (unmet: UnmetNeed, remote: string): string =>
  `the pod may not work on ${remote}: ${describeUnmet(unmet, 'To mend that')}`;
