import { fail, type Meter, quoted } from './meter.ts';
import { compareVersions, overload, type Semver } from './values.ts';

const VERSION = /^(\d+)\.(\d+)\.(\d+)(?:-([\dA-Za-z.-]+))?(?:\+([\dA-Za-z.-]+))?$/;

const isNumeric = (part: string): boolean => /^\d+$/.test(part);
const isValidNumber = (digits: string): boolean => /^(0|[1-9]\d{0,19})$/.test(digits) && BigInt(digits) < 2n ** 64n;

function parse(text: string, meter: Meter): Semver | undefined {
  meter.spend(100 + 4 * text.length);
  const [, major, minor = '', patch = '', prerelease, build] = VERSION.exec(text) ?? [];
  if (!major) return undefined;
  const parts = prerelease?.split('.') ?? [];
  if (parts.includes('') || build?.split('.').includes('')) return undefined;
  if (![major, minor, patch, ...parts.filter(isNumeric)].every(isValidNumber)) return undefined;
  return {
    type: 'semver',
    release: [BigInt(major), BigInt(minor), BigInt(patch)],
    prerelease: parts.map((part) => (isNumeric(part) ? BigInt(part) : part)),
  };
}

/** Allows a leading v, leading zeros, and a missing minor or patch number. */
function parseLoosely(text: string, meter: Meter): Semver | undefined {
  meter.spend(50 + text.length);
  const parts = text.replace(/^v/, '').split('.');
  if (parts.length < 3 && /[+-]/.test(parts.at(-1)!)) return undefined;
  const release = [0, 1, 2].map((index) => (parts[index] ?? '0').replace(/^0+(?=\d)/, ''));
  return parse([...release, ...parts.slice(3)].join('.'), meter);
}

const versionIn = (text: string, meter: Meter, isLoose: boolean) => meter.parsed(text, isLoose ? parseLoosely : parse);

export const semverOf = (text: string, meter: Meter, isLoose = false): Semver =>
  versionIn(text, meter, isLoose) ?? fail(`${quoted(text)} is not a semantic version such as 1.2.3`);

export const VERSION_FUNCTIONS = [
  overload('semver', ['string'], (text, meter) => semverOf(text, meter)),
  overload('semver', ['string', 'bool'], (text, isLoose, meter) => semverOf(text, meter, isLoose)),
  overload('isSemver', ['string'], (text, meter) => !!versionIn(text, meter, false)),
  overload('isSemver', ['string', 'bool'], (text, isLoose, meter) => !!versionIn(text, meter, isLoose)),
  ...['.major', '.minor', '.patch'].map((name, index) =>
    overload(name, ['semver'], ({ release }) => BigInt.asIntN(64, release[index]!)),
  ),
  overload('.compareTo', ['semver', 'semver'], (a, b) => BigInt(compareVersions(a, b))),
  overload('.isGreaterThan', ['semver', 'semver'], (a, b) => compareVersions(a, b) > 0),
  overload('.isLessThan', ['semver', 'semver'], (a, b) => compareVersions(a, b) < 0),
];
