// Builds the images of the install tests into a folder, which PREBUILT_IMAGES can then name.
import { mkdirSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { archivesIn, buildImages } from './images.ts';

const [dir] = process.argv.slice(2);
if (!dir) throw new Error('name the folder to build in: npx tsx test/release/build-images.ts DIR');
mkdirSync(dir, { recursive: true });
// buildah refuses to write over an archive.
for (const archive of archivesIn(dir)) rmSync(archive, { force: true });
await buildImages(resolve(dir));
