import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The files of `src/` that these faults change, by path, each with its new text. No file is written. */
export function sourcesWith(faults) {
  const sources = new Map();
  for (const { name, edits } of faults) {
    for (const [file, today, past] of edits) {
      const path = fileURLToPath(new URL(`../../../src/${file}`, import.meta.url));
      const parts = (sources.get(path) ?? readFileSync(path, 'utf8')).split(today);
      if (parts.length !== 2)
        throw new Error(`to put back the fault that ${name}, ${file} must have this once: ${today}`);
      sources.set(path, parts.join(past));
    }
  }
  return sources;
}

/** An esbuild plugin that bundles the source with these faults in it. */
export function puttingBack(faults) {
  const sources = sourcesWith(faults);
  const load = ({ path }) => (sources.has(path) ? { contents: sources.get(path), loader: 'ts' } : undefined);
  return { name: 'past-faults', setup: (build) => build.onLoad({ filter: /\.ts$/ }, load) };
}
