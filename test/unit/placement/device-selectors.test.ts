import { expect } from 'chai';
import type { DeviceProperties } from '../../../src/api/devices.ts';
import {
  attributeKeyOf,
  compileSelector,
  conditionsOf,
  newAllowance,
} from '../../../src/placement/devices/selectors/selector.ts';

const aGpu = (index = 0, model = 'A100'): DeviceProperties => ({
  driver: 'gpu.example.com',
  attributes: {
    model: { string: model },
    uuid: { string: `GPU-${String(index).padStart(36, '0')}` },
    cores: { int: 108 },
    mig: { bool: false },
    'gpu.example.com/firmware': { version: '1.2.3-rc.1+7' },
    'pci.example.com/root': { string: 'pci0' },
  },
  capacity: { memory: { value: '40Gi' } },
});

/** `A` and `C` stand for the attributes and the capacity in the driver's domain. */
const expand = (expression: string) =>
  expression
    .replace(/\bA\b/g, "device.attributes['gpu.example.com']")
    .replace(/\bC\b/g, "device.capacity['gpu.example.com']");

function resultOf(expression: string, device = aGpu(), allowance = newAllowance()) {
  const selector = compileSelector(expand(expression));
  return 'problem' in selector ? selector : selector.matches(device, allowance);
}

const doubled = (seed: string, next: string, last: string) =>
  `cel.bind(x, ${seed}, ${`cel.bind(x, ${next}, `.repeat(40)}${last}${')'.repeat(41)}`;

describe('device selectors', () => {
  const TRUTHS = {
    'the device': [
      "device.driver == 'gpu.example.com' && A.model == 'A100' && A.cores > 100 && !A.mig",
      "device.attributes['pci.example.com'].root == 'pci0' && !has(A.root) && !('pci.example.com/root' in A)",
      "size(device.attributes['other']) == 0 && !('other' in device.attributes) && size(device.attributes) == 2",
      "has(A.model) && !has(A.constructor) && 'firmware' in A && A.exists(name, name == 'firmware')",
      "A.cores != '108' && A.cores == 108.0 && type(A.model) == string",
    ],
    quantities: [
      "C.memory == quantity('40960Mi') && C.memory.compareTo(quantity('40G')) == 1",
      "C.memory.sub(1).isLessThan(C.memory) && C.memory.add(quantity('1m')).isGreaterThan(C.memory)",
      "quantity('1.5G').asInteger() == 1500000000 && !quantity('1000m').isInteger() && !quantity('1.5Gi').isInteger()",
      "quantity('-500m').asApproximateFloat() == -0.5 && sign(C.memory) == 1 && !isQuantity(' 1')",
      "quantity('1e999999999').isGreaterThan(C.memory)",
    ],
    versions: [
      "A.firmware == semver('1.2.3-rc.1') && A.firmware.isLessThan(semver('1.2.3')) && A.firmware.minor() == 2",
      "semver('1.0.0-rc.10').isGreaterThan(semver('1.0.0-rc.9')) && semver('1.0.0-a').compareTo(semver('1.0.0-1')) == 1",
      "semver('v01.2', true) == semver('1.2.0') && !isSemver('1.2') && !isSemver('1.2-a', true) && !isSemver('1.0.0-01')",
    ],
    'bindings, optionals and macros': [
      'cel.bind(a, A, cel.bind(b, a.cores, cel.bind(a, b + 1, a == 109))) && cel.bind(unused, A.missing, true)',
      "A.?missing.orValue(1) == 1 && A[?'model'].value() == 'A100' && A.?missing.or(A.?mig).hasValue()",
      "A.?cores.optMap(n, n * 2) == optional.of(216) && device.attributes[?'x'].y == optional.none()",
      '[1, 2, 3].map(n, n > 1, n * 2) == [4, 6] && [1, 2].exists_one(n, n == 2) && {1: 2}.all(k, k in [1])',
      '(A.missing || true) && !(A.missing && false) && [0, 1].exists(n, 1 / n == 1)',
    ],
    'strings and lists': [
      "A.model.lowerAscii() == 'a100' && 'é😀x'.upperAscii() == 'é😀X' && 'é😀x'.indexOf('x') == 2",
      "'a-b-c'.split('-', 2) == ['a', 'b-c'] && 'aaa'.replace('a', '$&', 2) == '$&$&a' && 'ab'.replace('', '-') == '-a-b-'",
      "int(A.model.substring(1)) == 100 && ['a', 'b'].join('-').charAt(1) == '-' && string(1e6) == '1e+06'",
      "A.model.matches('(?i)^a\\\\d+$') && A.model.find('0+') == '00' && 'abba'.findAll('b*') == ['', 'bb', '']",
      `!'${'a'.repeat(60)}!'.matches('^(a+)+$')`,
      '[1, 3].sum() == 4 && [2, 1].min() == 1 && [1, 2].isSorted() && sets.contains([1, 2], [2])',
    ],
  };
  for (const [topic, expressions] of Object.entries(TRUTHS)) {
    it(`evaluates ${topic}`, () => {
      for (const expression of expressions) expect(resultOf(expression), expression).to.equal(true);
    });
  }

  it('says in one short line why an expression has no result', () => {
    for (const [expression, cause] of [
      ['A.missing == 1', 'no key "missing"'],
      ['A.missing && true', 'no key "missing"'],
      [`A['\\n${'x'.repeat(999)}']`, 'no key "\\nxxx'],
      ['A.model', 'of type string, and not bool'],
      ["A.firmware == '1.2.3'", 'needs semver()'],
      ['A.cores.startsWith("1")', 'startsWith() cannot be applied to int and string'],
      ['9223372036854775807 + A.cores > 0', 'overflows'],
      ["A.model.matches('(?=a)')", "RE2's syntax"],
      ["true || url('a').getHost() == ''", 'function getHost()'],
      ["strings.quote('a') == ''", 'function strings.quote()'],
      ['[1].all(i, v, true)', 'all() only with one variable'],
      ['model == 1', 'no variable "model"'],
      ['1 +\n', 'syntax is wrong at character 5'],
      [`${'('.repeat(200)}true${')'.repeat(200)}`, 'too deeply nested'],
      [`${'!'.repeat(300)}true`, 'too deeply nested'],
    ] as const) {
      const { problem } = resultOf(expression) as { problem: string };
      expect(problem, expression)
        .to.contain(cause)
        .and.match(/^.{1,160}$/);
    }
  });

  it('stops a costly expression, even where CEL would overlook an error', () => {
    for (const expression of [
      `${'[0, 1, 2, 3, 4, 5, 6, 7].all(n, '.repeat(12)}true${')'.repeat(12)} || true`,
      doubled("'ab'", 'x + x', 'size(x) > 0'),
      doubled("'ab'", "x.replace('', x)", 'size(x) > 0'),
      doubled('[1]', 'x + x', 'size(x) > 0'),
      doubled('[1]', '[x, x]', 'x == x'),
      `A.model.matches('${'.{1000}'.repeat(100)}')`,
      "A.model.matches('((abcdefgh){30}){30}')",
      "A.model.matches('(?i)[b-\\U0001e900]')",
    ]) {
      expect(resultOf(expression, aGpu(), { steps: 20_000 }), expression).to.include({ isTooCostly: true });
    }
    expect(resultOf(doubled("'ab'", 'x + x', 'true'), aGpu(), { steps: 1e12 })).to.include({ isTooCostly: true });
  });

  it('lets each device pay for an ordinary expression that is evaluated for every one', () => {
    const allowance = newAllowance();
    const expression = "A.uuid.matches('^GPU-0') && C.memory.compareTo(quantity('40Gi')) >= 0";
    resultOf(expression, aGpu(), allowance);
    const before = allowance.steps;
    for (let index = 1; index < 20; index++) expect(resultOf(expression, aGpu(index), allowance)).to.equal(true);
    expect(allowance.steps).to.be.above(before);
  });

  it('refuses a pod whose selectors cost more than the devices add, however many it has', () => {
    const [allowance, device] = [{ steps: 100 }, aGpu()];
    const results = Array.from({ length: 30 }, (_, n) => resultOf(`A.cores > ${n}`, device, allowance));
    expect(results[0]).to.equal(true);
    expect(results.at(-1)).to.include({ isTooCostly: true });
    expect(resultOf('true', aGpu(1), allowance)).to.include({ isTooCostly: true });
  });

  it('reuses a result only for a device that has the same values where the expression looked', () => {
    const allowance = newAllowance();
    const expression = "A.model.matches('^A1') || A.uuid.endsWith('3')";
    const devices = [aGpu(0), aGpu(1, 'T4'), aGpu(2), aGpu(3, 'T4'), { ...aGpu(), driver: 'other' }];
    const results = devices.map((device) => resultOf(expression, device, allowance));
    expect(results.slice(0, 4)).to.deep.equal([true, false, true, true]);
    expect(results[4]).to.have.property('problem');
  });

  it('gives attributes keys that differ by type, and not by how the name is written', () => {
    const keyOf = (attributes: DeviceProperties['attributes']) => attributeKeyOf({ driver: 'd', attributes }, 'd/x');
    expect(keyOf({ x: { int: 1 } })).to.equal(keyOf({ 'd/x': { int: 1 } }));
    expect(keyOf({ x: { int: 1 } })).not.to.equal(keyOf({ x: { string: '1' } }));
    expect(keyOf({ x: { version: '1.0.0+a' } })).not.to.equal(keyOf({ x: { version: '1.0.0+b' } }));
    expect(keyOf({ 'e/x': { int: 1 } })).to.equal(undefined);
  });

  it("puts each condition in the user's terms", () => {
    const conditions = conditionsOf(
      expand(`C.memory.compareTo(quantity('40Gi')) >= 0 && (C.memory.isGreaterThan(quantity('40Gi')) && 'T4' == A.model)
        && 200 <= A.cores && (1 + 1) * 2 > 3 && (true||false)`),
    );
    expect(
      conditions.map(({ phrase, text, selector }) => [phrase ?? text, selector.matches(aGpu(), newAllowance())]),
    ).to.deep.equal([
      ['40Gi of memory', true],
      ['more than 40Gi of memory', false],
      ['the model "T4"', false],
      ['a cores of at least 200', false],
      ['(1 + 1) * 2 > 3', true],
      ['true||false', true],
    ]);
    expect(conditionsOf('1 +')).to.deep.equal([]);
  });
});
