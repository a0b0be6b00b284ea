// Builds the earlier releases into a folder, which PREBUILT_RELEASES can then name. The upgrade test uses it up.
import { resolve } from 'node:path';
import { buildReleases } from './releases.ts';

const [dir] = process.argv.slice(2);
if (!dir) throw new Error('name the folder to build in: npx tsx test/release/build-releases.ts DIR');
await buildReleases(resolve(dir));
