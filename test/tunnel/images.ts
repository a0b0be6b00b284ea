// Stand-ins for the images that the task pages name, made from this machine's Debian packages.
import { execFileSync } from 'node:child_process';
import { appendFileSync, cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { copyLibraries, packImage, writeBusyboxRoot } from '../../src/lab/real-node/image.ts';

/**
 * Packs busybox with these paths of the host and the libraries that their programs load. `from` has the folders that go
 * elsewhere than they are, by their path in the image. Returns the archive's path.
 */
export function packFromHost(dir, { tags, paths = [], from = {}, scripts = {}, without = /^$/, config = {} }) {
  const root = join(dir, 'root');
  writeBusyboxRoot(root);
  const sources = { ...Object.fromEntries(paths.map((path) => [path, path])), ...from };
  for (const [target, source] of Object.entries<string>(sources))
    cpSync(source, join(root, target), { recursive: true, dereference: true, filter: (path) => !without.test(path) });
  const programs = execFileSync(
    'find',
    ['-L', ...Object.values<string>(sources), '-type', 'f', '(', '-name', '*.so', '-o', '-path', '*/bin/*', ')'],
    { encoding: 'utf8', maxBuffer: Infinity },
  );
  copyLibraries(
    programs.split('\n').filter((path) => path && !without.test(path)),
    root,
  );
  for (const [path, text] of Object.entries<string>(scripts)) {
    mkdirSync(join(root, path, '..'), { recursive: true });
    writeFileSync(join(root, path), `#!/bin/sh\nset -e\n${text}\n`, { mode: 0o755 });
  }
  appendFileSync(join(root, 'etc/passwd'), 'app:x:1000:1000::/tmp:/bin/sh\n');
  const archive = packImage(
    root,
    Object.fromEntries(tags.map((tag) => [tag, { User: '1000', WorkingDir: '/tmp', ...config }])),
    dir,
    'image',
  );
  for (const scratch of [root, join(dir, 'content')]) rmSync(scratch, { recursive: true });
  return archive;
}

/** It has Debian's PostgreSQL, whichever version that is, and starts as the official image does. */
export function packPostgres(dir) {
  const version = readdirSync('/usr/lib/postgresql').at(-1);
  const start = `echo "$POSTGRES_PASSWORD" > /tmp/password
initdb -D /tmp/data -U postgres --pwfile /tmp/password -A scram-sha-256 --no-sync
echo 'host all all all scram-sha-256' >> /tmp/data/pg_hba.conf
exec postgres -D /tmp/data -h '*' -k /tmp -c jit=off`;
  return packFromHost(dir, {
    tags: ['docker.io/library/postgres:15'],
    paths: [`/usr/lib/postgresql/${version}`, `/usr/share/postgresql/${version}`, '/usr/share/zoneinfo/UTC'],
    without: /llvmjit|bitcode|\/man\b/,
    scripts: { '/bin/start': start },
    config: { Cmd: ['start'], Env: [`PATH=/usr/lib/postgresql/${version}/bin:/bin`] },
  });
}
