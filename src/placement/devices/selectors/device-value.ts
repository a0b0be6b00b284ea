import type { DeviceAttribute, DeviceProperties } from '../../../api/devices.ts';
import { fail, type Meter, quoted } from './meter.ts';
import { quantityOf } from './quantities.ts';
import type { Mapping, Value } from './values.ts';
import { semverOf } from './versions.ts';

/** One thing that an evaluation looked at. It cannot tell two devices apart whose keys are equal. */
export interface Read {
  steps: number;
  keyOf(device: DeviceProperties): unknown;
}

type Section = 'attributes' | 'capacity';

const VALUE_STEPS = 6;
const NAMES_STEPS = 40;
const FIELDS = ['driver', 'attributes', 'capacity'];
const DRIVER: Read = { steps: 1, keyOf: ({ driver }) => driver };

/** Finds an attribute or a capacity, whose name the device may give without a domain if that is the driver's. */
export function finderOf(domain: string, name: string) {
  const qualified = `${domain}/${name}`;
  const canBeBare = !name.includes('/');
  return <T>(entries: Record<string, T> | undefined, driver: string): T | undefined => {
    if (!entries) return undefined;
    if (Object.hasOwn(entries, qualified)) return entries[qualified];
    return canBeBare && driver === domain && Object.hasOwn(entries, name) ? entries[name] : undefined;
  };
}

export function keyOfAttribute(attribute: DeviceAttribute | undefined): string | undefined {
  if (attribute?.string !== undefined) return `string:${attribute.string}`;
  if (attribute?.int !== undefined) return `int:${attribute.int}`;
  if (attribute?.bool !== undefined) return `bool:${attribute.bool}`;
  return attribute?.version === undefined ? undefined : `version:${attribute.version}`;
}

/** Like keyOfAttribute, but it builds a string only for a version and for a string that could be mistaken for one. */
function quickKeyOf(attribute: DeviceAttribute | undefined): unknown {
  const plain = attribute?.string ?? attribute?.int ?? attribute?.bool;
  return plain === undefined || attribute?.string?.includes(':') ? keyOfAttribute(attribute) : plain;
}

/** The variable `device`. It converts only what the expression looks at, and adds each such thing to `reads`. */
export function deviceValueOf(device: DeviceProperties, meter: Meter, reads: Read[]): Mapping {
  function note(read: Read): void {
    meter.spend(2 * read.steps);
    reads.push(read);
  }

  function namesIn(section: Section): [domain: string, name: string][] {
    note({ steps: NAMES_STEPS, keyOf: (each) => `${each.driver} ${Object.keys(each[section] ?? {}).join(' ')}` });
    const names = Object.keys(device[section] ?? {});
    meter.spend(4 * names.length);
    return names.map((name) => (name.includes('/') ? (name.split('/') as [string, string]) : [device.driver, name]));
  }

  function valueIn(section: Section, domain: string, name: string): Value | undefined {
    const steps = VALUE_STEPS + ((domain.length + name.length) >> 4);
    const find = finderOf(domain, name);
    if (section === 'capacity') {
      const keyOf = (each: DeviceProperties) => find(each.capacity, each.driver)?.value.toString();
      note({ steps, keyOf });
      const text = keyOf(device);
      return text === undefined ? undefined : quantityOf(text, meter);
    }
    note({ steps, keyOf: (each) => quickKeyOf(find(each.attributes, each.driver)) });
    const { int, bool, string, version } = find(device.attributes, device.driver) ?? {};
    if (int !== undefined) return BigInt(int);
    return version === undefined ? (string ?? bool) : semverOf(version, meter);
  }

  function domainIn(section: Section, domain: string): Mapping {
    const get = (name: Value) => (typeof name === 'string' ? valueIn(section, domain, name) : undefined);
    const keys = () => namesIn(section).flatMap(([each, name]) => (each === domain ? [name] : []));
    return { type: 'map', get, has: (name) => get(name) !== undefined, keys };
  }

  /** A domain that the device lacks reads as an empty map, and yet it is not `in` the section. */
  function sectionOf(section: Section): Mapping {
    const keys = (): Value[] => [...new Set(namesIn(section).map(([domain]) => domain))];
    const get = (domain: Value) => domainIn(section, typeof domain === 'string' ? domain : '');
    return { type: 'map', get, has: (domain) => keys().includes(domain), keys };
  }

  function field(name: Value): Value {
    if (name === 'attributes' || name === 'capacity') return sectionOf(name);
    if (name !== 'driver')
      fail(
        `a device has a driver, attributes and capacity, and no ${typeof name === 'string' ? quoted(name) : 'index'}`,
      );
    note(DRIVER);
    return device.driver;
  }

  return { type: 'map', get: field, has: (name) => FIELDS.includes(name as string), keys: () => FIELDS };
}
