import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Leases } from '../../src/kube/kinds.ts';
import { microTime } from '../../src/kube/leases.ts';
import { ROOT } from './lab-process.ts';

/** Makes it look as if the home's last heartbeat on that remote had been so long ago. */
export async function backdate({ client }, homeId, agoMs = 180_000) {
  const spec = { renewTime: microTime(Date.now() - agoMs) };
  const leases = (await client.list(Leases)).filter(({ metadata }) => metadata.name.endsWith(homeId));
  for (const { metadata } of leases) await client.patch(Leases, metadata, { spec });
  return leases.length;
}

/** The words of each command in one section of a page, with its placeholders filled in. */
export function commandsUnder(page, heading, values) {
  const [, section] = readFileSync(join(ROOT, page), 'utf8').split(`\n## ${heading}\n`);
  const blocks = [...section.split('\n## ')[0].matchAll(/^```sh\n(.*?)\n```/gms)];
  const filled = (line) => Object.entries(values).reduce((text, [name, value]) => text.replaceAll(name, value), line);
  return blocks.flatMap(([, block]) => block.split('\n')).map((line) => line.split(' ').map(filled));
}

/** Every object on the remote, of any kind but events, that has the home's ID anywhere in it. */
export async function tracesOf(cluster, homeId) {
  const listed = await cluster.kubectl(['api-resources', '--verbs=list', '-o', 'name']);
  const kinds = listed.stdout.split('\n').filter((kind) => kind && !/^(events|componentstatuses)\b/.test(kind));
  const { items } = JSON.parse((await cluster.kubectl(['get', kinds.join(), '-A', '-o', 'json'])).stdout);
  return items
    .filter((object) => JSON.stringify(object).includes(homeId))
    .map(({ kind, metadata }) => `${kind} ${metadata.name}`);
}
