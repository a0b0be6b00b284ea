// Devices, and CEL expressions that are true for some of them and false for others.
import type { DeviceProperties } from '../../../src/api/devices.ts';
import type { Dice } from '../../support/dice.ts';

export const PCI = 'pci.test';
const MODELS = ['A100', 'H100', 'A10-g', 'té😀4'];
const VERSIONS = ['1.2.3', '1.2.3+7', '1.2.3-rc.2', '1.2.3-rc.10', '1.2.3-1', '1.10.0', '2.0.0'];
const AMOUNTS = ['16Gi', '40Gi', '40960Mi', '40G', '4e10', '80Gi', '1.5Gi', '1500m', '100Ti'];

/** Only some devices have `nvlink` and `root`. The values of `link` look alike, and differ in type. */
export function propertiesOf(dice: Dice, driver: string): Omit<DeviceProperties, 'driver'> {
  const named = (name: string) => (dice.chance(25) ? `${driver}/${name}` : name);
  return {
    attributes: {
      [named('model')]: { string: dice.pick(MODELS) },
      [named('cores')]: { int: dice.pick([0, 8, 108]) },
      [named('numa')]: { int: dice.below(2) },
      [named('mig')]: { bool: dice.chance(50) },
      [named('firmware')]: { version: dice.pick(VERSIONS) },
      [named('link')]: dice.pick([{ int: 1 }, { string: '1' }, { string: '1.0.0' }, { version: '1.0.0' }]),
      ...dice.maybe(60, { [named('nvlink')]: { bool: dice.chance(70) } }),
      ...dice.maybe(75, { [`${PCI}/root`]: { string: dice.pick(['pci0', 'pci1']) } }),
    },
    capacity: { [named('memory')]: { value: dice.pick(AMOUNTS) } },
  };
}

/** In these, `A` stands for the attributes in the driver's domain, `C` for its capacity, and `P` for PCI's attributes. */
function expressionsBy(dice: Dice) {
  const relation = () => dice.pick(['==', '!=', '<', '<=', '>', '>=']);
  const model = () => `'${dice.pick(MODELS)}'`;
  const amount = () => `quantity('${dice.pick(AMOUNTS)}')`;
  const version = () => `semver('${dice.pick(VERSIONS)}')`;
  const pattern = () => dice.pick(['^A', '(?i)^[ah]1', '\\\\d{3}$', '^(H|t).*\\\\d$', '0*', '[[:lower:]]', '^.{4}$']);
  return {
    attributes: [
      () => `A.model ${relation()} ${model()}`,
      () => `A['cores'] ${relation()} ${dice.pick(['8', '8.0', '7.5', '-1'])}`,
      () => `A.mig ? A.numa == 1 : (A.cores + 4) / 3 % 2 == 0`,
      () => `A.model in [${model()}, ${model()}]`,
      () => `has(A.nvlink) && A.nvlink`,
      () => `'root' in P && P.root == 'pci0'`,
      () => `'${PCI}' in device.attributes && size(device.capacity['none.test']) == 0`,
      () => `A.link != ${dice.pick(['1', "'1'", "'1.0.0'"])}`,
      () => `type(A.link) in [${dice.pick(['int', 'string'])}]`,
    ],
    quantities: [
      () => `C.memory.compareTo(${amount()}) ${relation()} 0`,
      () => `C.memory.${dice.pick(['isGreaterThan', 'isLessThan'])}(${amount()})`,
      () => `C.memory == ${amount()}`,
      () => `C.memory.${dice.pick(['add', 'sub'])}(${dice.pick([amount(), '1'])}).isGreaterThan(${amount()})`,
      () => `C.memory.isInteger() && C.memory.asInteger() ${relation()} 40000000000`,
      () => `${amount()}.isInteger() == quantity('${dice.pick(['1000m', '1.0', '1.5k', '99Ti', '1e3'])}').isInteger()`,
      () => `C.memory.asApproximateFloat() ${relation()} 4e10`,
      () => `sign(C.memory.sub(${amount()})) == 1`,
      () => `isQuantity('${dice.pick(['1K', '1k', ' 1', '.5', '1e', '+1Ki', ''])}')`,
    ],
    versions: [
      () => `A.firmware.compareTo(${version()}) ${relation()} 0`,
      () => `A.firmware.${dice.pick(['isGreaterThan', 'isLessThan'])}(${version()})`,
      () => `A.firmware ${dice.pick(['==', '!='])} ${version()}`,
      () => `A.firmware.${dice.pick(['major', 'minor', 'patch'])}() ${relation()} 2`,
      () => `A.firmware.isLessThan(semver('${dice.pick(['v1.3', '01.02.03', '2'])}', true))`,
      () => `isSemver('${dice.pick(['1.2', 'v1.2.3', '1.2.3-01', '1.2-a', '1.02.3', '1.2.3+01'])}', A.mig)`,
    ],
    'cel.bind': [
      () => `cel.bind(a, A, a.mig || a.model == ${model()})`,
      () => `cel.bind(n, A.cores, cel.bind(n, n * 2, n ${relation()} 16))`,
      () => `cel.bind(m, C.memory, m.add(m).isGreaterThan(${amount()}))`,
      () => `cel.bind(link, A.nvlink, has(A.nvlink) && link)`,
    ],
    optionals: [
      () => `A.?nvlink.orValue(${dice.chance(50)}) == true`,
      () => `P[?'root'].orValue('') == 'pci1'`,
      () => `device.attributes[?'${PCI}'].root.hasValue()`,
      () => `device.attributes[?'${PCI}'].hasValue() && A.mig`,
      () => `A.?nvlink.or(A.?mig).value() == true`,
      () => `P.?root.optMap(r, r == 'pci0').orValue(false)`,
      () => `optional.ofNonZeroValue(A.cores).optFlatMap(n, A.?nvlink).hasValue()`,
    ],
    patterns: [
      () => `A.model.matches('${pattern()}')`,
      () => `A.model.find('${pattern()}') ${relation()} 'A'`,
      () => `size(A.model.findAll('${pattern()}'${dice.pick(['', ', 2', ', -1'])})) == ${dice.below(4)}`,
    ],
    strings: [
      () => `A.model.${dice.pick(['startsWith', 'endsWith', 'contains'])}('${dice.pick(['A1', '00', '4'])}')`,
      () => `A.model.${dice.pick(['lowerAscii', 'upperAscii'])}() in ['a100', 'H100', 'Té😀4']`,
      () => `size(A.model) == 4 && A.model.charAt(3) == '${dice.pick(['0', '4'])}'`,
      () => `string(A.model).${dice.pick(['indexOf', 'lastIndexOf'])}('${dice.pick(['0', '4', ''])}') ${relation()} 3`,
      () => `string(A.model).${dice.pick(['indexOf', 'lastIndexOf'])}('0', ${dice.below(4)}) ${relation()} 2`,
      () => `A.model.substring(${dice.pick(['1', '1, 3', '3, 4'])}) in ['100', 'é😀', '4', '-']`,
      () => `A.model.replace('0', ' ', ${dice.pick([-1, 0, 1])}).trim() in ['A1', 'H1 0', 'A1 -g', 'A100']`,
      () => `A.model.split('${dice.pick(['0', ''])}', ${dice.pick([-1, 2])}).size() ${relation()} 3`,
      () => `string(double(A.cores) * ${dice.pick(['1e5', '0.5', '1e-6'])}) in ['1.08e+07', '4', '8e-06', '0']`,
    ],
    'macros and lists': [
      () => `A.exists(name, name.startsWith('nv'))`,
      () => `device.attributes.all(domain, domain == device.driver)`,
      () => `[0, 8, 9].exists_one(n, n ${relation()} A.cores)`,
      () => `[1, 8, 200].filter(n, n > A.cores).map(n, n * 2).sum() ${relation()} 400`,
      () => `[int(A.cores), 8].${dice.pick(['min', 'max'])}() == 8`,
      () => `[int(A.numa), int(A.cores), 9].isSorted()`,
      () => `sets.${dice.pick(['contains', 'intersects', 'equivalent'])}([0, 8], [int(A.cores), int(A.numa)])`,
      () => `{'A100': 0, 'H100': 1}[?A.model].orValue(1) == A.numa`,
    ],
    // Each of these fails on some devices.
    'selector errors': [
      () => `A.nvlink`,
      () => `P.root == 'pci0'`,
      () => dice.pick(['A.nvlink || A.mig', 'A.nvlink && A.mig', 'A.mig || A.absent']),
      () => `[A.cores, A.numa].${dice.pick(['exists', 'all', 'exists_one'])}(n, 8 / n == 1)`,
      () => `A.link == ${dice.pick(['1', "'1.0.0'", "semver('1.0.0')"])}`,
      () => `A.link > 0`,
      () => `C.memory.asInteger() > 0`,
      () => `9223372036854775800 + A.cores > 0`,
      () => `int(A.model.substring(1)) == 100`,
      () => `A.model.substring(5) == ''`,
      () => `A.?nvlink.value() == true`,
      () => `A.mig ? A.cores : A.nvlink`,
    ],
  };
}

export type Topic = keyof ReturnType<typeof expressionsBy>;

export const SAFE_TOPICS: Topic[] = [
  'attributes',
  'quantities',
  'versions',
  'cel.bind',
  'optionals',
  'patterns',
  'strings',
  'macros and lists',
];

export const expanded = (expression: string, driver: string): string =>
  expression
    .replace(/(?<!['^])\bA\b/g, `device.attributes['${driver}']`)
    .replace(/\bC\b/g, `device.capacity['${driver}']`)
    .replace(/\bP\b/g, `device.attributes['${PCI}']`);

/** With a turn, the topic's expressions are taken in order, so that none is left out. */
export function expressionOn(topic: Topic, dice: Dice, turn?: number): string {
  const makers = expressionsBy(dice)[topic];
  return makers[(turn ?? dice.below(makers.length)) % makers.length]!();
}
