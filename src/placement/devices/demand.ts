// What the claims of a pod ask of one cluster, with its DeviceClasses looked up and every selector compiled.
import {
  unknownFieldOf,
  type DeviceClass,
  type DeviceRequest,
  type DeviceSelector,
  type ExactRequest,
  type ResourceClaimSpec,
} from '../../api/devices.ts';
import { perObject } from '../../api/memo.ts';
import { filterBy, type DeviceFilter, type CostOwner } from './device-filters.ts';
import { compileSelector } from './selectors/selector.ts';

/** The API server's limit on the devices of one claim. */
export const MOST_DEVICES_PER_CLAIM = 32;
/** Each alternative is tried against every free device, in a step that cannot be paused. */
const MOST_ALTERNATIVES = 32;

/** One way to satisfy a request: the request itself, or an entry of its `firstAvailable`. */
export interface Alternative {
  /** The request's name, or `request/alternative`. */
  name: string;
  className: string;
  /** It is unset if all the matching devices of a node are asked for. */
  count: number | undefined;
  /** The expressions of its own selectors. */
  expressions: string[];
  costOwner: CostOwner;
  isOfClass: DeviceFilter;
  /** Whether the device is of the class, and passes the request's own selectors too. */
  selects: DeviceFilter;
  /** The constraints of the claim that cover it. */
  constraints: Constraint[];
}

/** The devices that a constraint covers must agree on this attribute. */
export interface Constraint {
  attribute: string;
}

/** For each request of a claim, its alternatives in the order of preference. */
export type ClaimDemand = Alternative[][];

const REQUEST_FIELDS = ['name', 'deviceClassName', 'selectors', 'allocationMode', 'count'];

export const alternativesOf = ({
  name,
  exactly,
  firstAvailable,
}: DeviceRequest): (ExactRequest & { name: string })[] =>
  exactly ? [{ ...exactly, name }] : (firstAvailable ?? []).map((each) => ({ ...each, name: `${name}/${each.name}` }));

/** It is undefined for a request for all devices. */
export const countOf = ({ allocationMode, count }: ExactRequest): number | undefined =>
  allocationMode === 'All' ? undefined : count || 1;

const hasLateAll = ({ firstAvailable = [] }: DeviceRequest): boolean =>
  firstAvailable.slice(1).some(({ allocationMode }) => allocationMode === 'All');

/** The first field of the claim whose effect on an allocation Spillway cannot foresee. */
export function unsupportedFieldOf(spec: ResourceClaimSpec): string | undefined {
  const { requests = [], constraints = [] } = spec.devices ?? {};
  const alternatives = requests.flatMap(alternativesOf);
  const mode = alternatives.find(({ allocationMode: each = 'All' }) => each !== 'All' && each !== 'ExactCount');
  return [
    unknownFieldOf(spec, ['devices']),
    unknownFieldOf(spec.devices ?? {}, ['requests', 'constraints', 'config']),
    ...requests.map((request) => unknownFieldOf(request, ['name', 'exactly', 'firstAvailable'])),
    ...alternatives.map((each) => unknownFieldOf(each, REQUEST_FIELDS)),
    ...alternatives.flatMap(({ selectors = [] }) => selectors.map((each) => unknownFieldOf(each, ['cel']))),
    ...constraints.map((each) => unknownFieldOf(each, ['requests', 'matchAttribute'])),
    mode && `allocationMode: ${mode.allocationMode}`,
    // kube-scheduler 1.34 allocates such an alternative wrongly, so what it would do cannot be foreseen.
    requests.some(hasLateAll) ? 'allocationMode: All in an alternative other than the first' : undefined,
  ].find(Boolean);
}

/** The claim cannot be allocated in this cluster, whichever devices are free. */
export class DemandError extends Error {
  readonly reason: 'deviceClass' | 'deviceSelector';

  constructor(message: string, reason: DemandError['reason'] = 'deviceSelector') {
    super(message);
    this.reason = reason;
  }
}

function compile(selectors: DeviceSelector[] | undefined, owner: string, costOwner: CostOwner): DeviceFilter {
  const compiled = (selectors ?? []).map(({ cel }) => {
    const selector = cel ? compileSelector(cel.expression) : { problem: 'it is no CEL expression' };
    if ('problem' in selector) throw new DemandError(`a selector of ${owner} cannot be used: ${selector.problem}`);
    return selector;
  });
  return filterBy(compiled, owner, costOwner);
}

/** A class's selectors are its admin's, so all pods share its verdicts, and none pays for them. */
export const filterOfClass = perObject((deviceClass: DeviceClass) =>
  compile(deviceClass.spec?.selectors, `the DeviceClass ${deviceClass.metadata.name}`, deviceClass),
);

/** Throws a DemandError if a claim cannot be allocated with these classes. The claims share one allowance of work. */
export function demandsOf(
  specs: ResourceClaimSpec[],
  classOf: (name: string) => DeviceClass | undefined,
): ClaimDemand[] {
  const all = specs.flatMap(({ devices }) => devices?.requests?.flatMap(alternativesOf) ?? []);
  if (all.length > MOST_ALTERNATIVES)
    throw new DemandError(`its claims have more than ${MOST_ALTERNATIVES} requests and alternatives`);
  const costOwner = {};
  return specs.map(({ devices: { requests = [], constraints = [] } = {} }) => {
    const scopes = constraints.map((each) => ({ attribute: each.matchAttribute ?? '', names: each.requests ?? [] }));
    return requests.map((request) =>
      alternativesOf(request).map((given): Alternative => {
        const { name, deviceClassName, selectors } = given;
        const deviceClass = classOf(deviceClassName);
        if (!deviceClass) throw new DemandError(`it has no DeviceClass ${deviceClassName}`, 'deviceClass');
        const isOfClass = filterOfClass(deviceClass);
        const passes = compile(selectors, `the request ${name}`, costOwner);
        return {
          name,
          className: deviceClassName,
          count: countOf(given),
          expressions: selectors?.map(({ cel }) => cel?.expression ?? '') ?? [],
          costOwner,
          isOfClass,
          selects(device) {
            const verdict = isOfClass(device);
            return verdict === true ? passes(device) : verdict;
          },
          constraints: scopes.filter(
            ({ names }) => names.length === 0 || names.includes(request.name) || names.includes(name),
          ),
        };
      }),
    );
  });
}
