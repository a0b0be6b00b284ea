// What the claims of a pod ask of one cluster, with its DeviceClasses looked up and every selector compiled.
import {
  unknownFieldOf,
  type DeviceClass,
  type DeviceProperties,
  type DeviceRequest,
  type DeviceSelector,
  type ExactRequest,
  type ResourceClaimSpec,
} from '../../api/devices.ts';
import { perObject } from '../../api/memo.ts';
import { compileSelector, newAllowance, type Allowance, type Selector } from './selectors/selector.ts';

/** The API server's limit on the devices of one claim. */
export const MOST_DEVICES_PER_CLAIM = 32;
/** Each alternative is tried against every free device, in a step that cannot be paused. */
const MOST_ALTERNATIVES = 64;

/** Whether a device is selected, or why that cannot be told. */
export type Verdict = boolean | { problem: string };

/** One way to satisfy a request: the request itself, or an entry of its `firstAvailable`. */
export interface Alternative {
  /** The request's name, or `request/alternative`. */
  name: string;
  className: string;
  /** It is unset if all the matching devices of a node are asked for. */
  count: number | undefined;
  /** The expressions of its own selectors. */
  expressions: string[];
  isOfClass: (device: DeviceProperties) => Verdict;
  /** Whether the device is of the class, and passes the request's own selectors too. */
  selects: (device: DeviceProperties) => Verdict;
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

/** Returns a function that applies the selectors in turn, once for each device. `owner` names them in a message. */
function judgeBy(
  selectors: DeviceSelector[] | undefined,
  owner: string,
  allowance: Allowance,
): (device: DeviceProperties) => Verdict {
  const compiled = (selectors ?? []).map(({ cel }): Selector => {
    const selector = cel ? compileSelector(cel.expression) : { problem: 'it is no CEL expression' };
    if ('problem' in selector) throw new DemandError(`a selector of ${owner} cannot be used: ${selector.problem}`);
    return selector;
  });
  return perObject((device: DeviceProperties): Verdict => {
    for (const selector of compiled) {
      const verdict = selector.matches(device, allowance);
      if (typeof verdict === 'object') return { problem: `a selector of ${owner} fails: ${verdict.problem}` };
      if (!verdict) return false;
    }
    return true;
  });
}

export const judgeOfClass = ({ metadata, spec }: DeviceClass, allowance = newAllowance()) =>
  judgeBy(spec?.selectors, `the DeviceClass ${metadata.name}`, allowance);

/** Throws a DemandError if a claim cannot be allocated with these classes. The claims share one allowance of work. */
export function demandsOf(
  specs: ResourceClaimSpec[],
  classOf: (name: string) => DeviceClass | undefined,
): ClaimDemand[] {
  const all = specs.flatMap(({ devices }) => devices?.requests?.flatMap(alternativesOf) ?? []);
  if (all.length > MOST_ALTERNATIVES)
    throw new DemandError(`its claims have more than ${MOST_ALTERNATIVES} requests and alternatives`);
  const allowance = newAllowance();
  const judgeOf = perObject((deviceClass: DeviceClass) => judgeOfClass(deviceClass, allowance));
  return specs.map(({ devices: { requests = [], constraints = [] } = {} }) => {
    const scopes = constraints.map((each) => ({ attribute: each.matchAttribute ?? '', names: each.requests ?? [] }));
    return requests.map((request) =>
      alternativesOf(request).map(({ name, deviceClassName, selectors, allocationMode, count }): Alternative => {
        const deviceClass = classOf(deviceClassName);
        if (!deviceClass) throw new DemandError(`it has no DeviceClass ${deviceClassName}`, 'deviceClass');
        const isOfClass = judgeOf(deviceClass);
        const passes = judgeBy(selectors, `the request ${name}`, allowance);
        return {
          name,
          className: deviceClassName,
          count: allocationMode === 'All' ? undefined : count || 1,
          expressions: selectors?.map(({ cel }) => cel?.expression ?? '') ?? [],
          isOfClass,
          selects(device) {
            const verdict = isOfClass(device);
            return verdict === true && selectors?.length ? passes(device) : verdict;
          },
          constraints: scopes.filter(
            ({ names }) => names.length === 0 || names.includes(request.name) || names.includes(name),
          ),
        };
      }),
    );
  });
}
