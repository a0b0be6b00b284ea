import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = '/sys/fs/cgroup';

/** The cgroup that holds everything of a node, in one hierarchy. */
export interface NodeCgroup {
  mountPoint: string;
  dir: string;
}

const rowsOf = (path: string, separator: string) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => line.split(separator));

export function nodeCgroups(name: string): NodeCgroup[] {
  const memberships = rowsOf('/proc/self/cgroup', ':');
  return rowsOf('/proc/self/mountinfo', ' ').flatMap((fields) => {
    const [mountRoot = '/', mountPoint = ''] = fields.slice(3);
    const [type, , options = ''] = fields.slice(fields.indexOf('-') + 1);
    if (!mountPoint.startsWith(ROOT)) return [];
    // In version 2, a cgroup that holds a process, as the lab's own does, cannot give limits to its children.
    if (type === 'cgroup2') return [{ mountPoint, dir: join(mountPoint, name) }];
    if (type !== 'cgroup') return [];
    // Below the lab's own, so that any limit on the lab binds its containers too.
    const own = memberships.find(([, controllers = '']) =>
      options.split(',').includes(controllers.split(',')[0] ?? ''),
    );
    return [{ mountPoint, dir: join(mountPoint, own?.slice(2).join(':').slice(mountRoot.length) ?? '', name) }];
  });
}
