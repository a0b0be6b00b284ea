import { expect } from 'chai';
import { parse } from 'yaml';
import { escaped } from '../../../src/api/text.ts';
import { asYaml, cell, progress, table } from '../../../src/cli/output.ts';
import { ApiError } from '../../../src/kube/errors.ts';
import { createLogger } from '../../../src/telemetry/logger.ts';

const range = (first, last) =>
  Array.from({ length: last - first + 1 }, (_, index) => String.fromCharCode(first + index));
const STEERING = [
  range(0, 9),
  range(0x0b, 0x1f),
  range(0x7f, 0x9f),
  range(0x2028, 0x202e),
  range(0x2066, 0x2069),
  range(0x200e, 0x200f),
].flat();
const TEXTS = STEERING.flatMap((each) => [`a${each}b`, `one\ntwo${each}evil: 1`]);
const steeringIn = (output) => STEERING.filter((each) => output.includes(each));

function writtenToStderr(write) {
  const original = Object.getOwnPropertyDescriptor(process.stderr, 'write');
  let output = '';
  process.stderr.write = (text) => !!(output += text);
  try {
    write();
  } finally {
    if (original) Object.defineProperty(process.stderr, 'write', original);
    else delete process.stderr.write;
  }
  return output;
}

describe("another's text", () => {
  const document = Object.fromEntries(TEXTS.map((text) => [text, [text, 'é 日本 👩‍💻']]));

  it('is escaped in YAML, which means the same', () => {
    expect(steeringIn(asYaml(document))).to.deep.equal([]);
    expect(parse(asYaml(document), { version: '1.1' })).to.deep.equal(document);
    expect(asYaml({ a: 'on', b: 'é' })).to.equal('a: "on"\nb: é\n');
  });

  it('is escaped in JSON, which means the same', () => {
    expect(steeringIn(escaped(JSON.stringify(document)))).to.deep.equal([]);
    expect(JSON.parse(escaped(JSON.stringify(document)))).to.deep.equal(document);
  });

  for (const [where, show] of Object.entries({
    'a table': cell,
    "an API server's refusal": (message) => new ApiError(403, { message }).message,
    'a message on standard error': (message) => writtenToStderr(() => progress(message)),
    'the log': (cause) => writtenToStderr(() => createLogger('info').warn({ cause }, 'refused')),
  })) {
    it(`cannot steer the terminal, or begin a line, in ${where}`, () => {
      const outputs = TEXTS.map((text) => show(text));
      expect(steeringIn(outputs.join(''))).to.deep.equal([]);
      for (const output of outputs) expect(output).to.match(/[ao]/).and.not.to.match(/^two/m);
    });
  }
});

describe('a table', () => {
  it('takes more rows than a call takes arguments', () => {
    const rows = Array.from({ length: 150_000 }, () => ['a']);
    expect(table(['A'], rows)).to.have.length(300_001);
  });
});
