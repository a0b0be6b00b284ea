import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { CredentialError } from '../../../src/kube/errors.ts';
import { kubeconfigOf, readKubeconfigs, selectContext } from '../../../src/kube/kubeconfig.ts';

const TOKEN = 'very-secret-token';

const aFile = ({ name = 'a', port = 1, cluster = '', user = `token: ${TOKEN}` } = {}) => `current-context: ${name}
clusters:
- name: ${name}
  cluster:
    server: https://127.0.0.1:${port}
    ${cluster}
users:
- name: ${name}
  user:
    ${user}
contexts:
- name: ${name}
  context: {cluster: ${name}, user: ${name}}
`;
const sources = (...contents) => contents.map((content, index) => ({ origin: `/configs/${index}/config`, content }));

describe('kubeconfig', () => {
  let dir;
  before(() => (dir = mkdtempSync(join(tmpdir(), 'spillway-kubeconfig-'))));
  after(() => rmSync(dir, { recursive: true }));

  it('lets the first file win, for the current context and for each name', () => {
    const files = sources('', aFile({ port: 1 }), aFile({ port: 2 }), aFile({ name: 'b', port: 3 }));
    expect(selectContext(files).cluster.server).to.equal('https://127.0.0.1:1');
    expect(selectContext(files, 'b').cluster.server).to.equal('https://127.0.0.1:3');
  });

  it('resolves each relative path from the file that holds it', () => {
    const { cluster, user } = selectContext(
      sources(
        '{current-context: mixed, contexts: [{name: mixed, context: {cluster: a, user: b}}]}',
        aFile({ cluster: 'certificate-authority: pki/ca.crt' }),
        aFile({ name: 'b', user: '{tokenFile: ../token, client-key: /abs/key, exec: {command: ./login}}' }),
      ),
    );
    expect(cluster['certificate-authority']).to.equal('/configs/1/pki/ca.crt');
    expect(user).to.deep.include({
      tokenFile: '/configs/token',
      'client-key': '/abs/key',
      exec: { command: '/configs/2/login' },
    });
  });

  it("takes the JavaScript client's token-file for tokenFile", () => {
    expect(selectContext(sources(aFile({ user: 'token-file: token' }))).user.tokenFile).to.equal('/configs/0/token');
  });

  it('refuses a certificate authority that is not text, which would leave the default ones trusted', () => {
    const content = aFile({ cluster: 'certificate-authority-data: [abc]' });
    expect(() => selectContext(sources(content))).to.throw(CredentialError, /certificate-authority-data/);
  });

  it("leaves a plugin's bare name to the PATH", () => {
    expect(selectContext(sources(aFile({ user: 'exec: {command: aws}' }))).user.exec.command).to.equal('aws');
  });

  it('names the file and the cause when it is not UTF-8', () => {
    writeFileSync(join(dir, 'config'), Buffer.from(`\uFEFF${aFile()}`, 'utf16le'));
    expect(() => readKubeconfigs([join(dir, 'config')])).to.throw(CredentialError, /config: .*not valid.*utf-8/);
  });

  const savedAs = {
    'with a byte order mark': `\uFEFF${aFile()}`,
    'with CRLF': aFile().replaceAll('\n', '\r\n'),
    'between document markers': `---\n${aFile()}---\n`,
    'as JSON': JSON.stringify(kubeconfigOf(selectContext(sources(aFile())), 'a'), null, '\t'),
  };
  for (const [how, content] of Object.entries(savedAs)) {
    it(`reads a file saved ${how}`, () => {
      writeFileSync(join(dir, 'config'), content);
      expect(readKubeconfigs([join(dir, 'config')])).to.deep.equal(selectContext(sources(aFile())));
    });
  }

  const faults = {
    'bad YAML at line': aFile({ user: `token: "${TOKEN}` }),
    'bad YAML': aFile({ user: `token: *${TOKEN}` }),
    'token: Invalid input': aFile({ user: `token: [${TOKEN}]` }),
    'top level': TOKEN,
    'server: Invalid URL': aFile().replace('https://', 'ftp://'),
    'sets no current-context; its contexts are: a': aFile().replace('current-context: a', ''),
    'has no context "b"; its contexts are: a': aFile().replace('current-context: a', 'current-context: b'),
    'has no user "c"': aFile().replace('user: a}', 'user: c}'),
  };
  for (const [message, content] of Object.entries(faults)) {
    it(`says "${message}", with the file's name and without its token`, () => {
      expect(() => selectContext(sources(content)))
        .to.throw(CredentialError, message)
        .with.property('message')
        .that.includes('/configs/0/config')
        .and.does.not.include(TOKEN);
    });
  }

  for (const [what, path] of Object.entries({ 'a missing file': 'absent', 'a folder': '.' })) {
    it(`names ${what} that it cannot read`, () => {
      expect(() => readKubeconfigs([join(dir, path)])).to.throw(CredentialError, join(dir, path));
    });
  }
});
