// Writes every generated file. With --check it writes nothing, and fails if one is stale.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { asYaml } from '../src/cli/output.ts';
import { alertRules, runbookPage } from './alerts.ts';
import { chartValueFiles } from './chart-values.ts';
import { crds } from './crds.ts';
import { dashboards } from './dashboards.ts';
import { installManifest } from './install-manifest.ts';
import { generatedNotice } from './notice.ts';
import { podFieldsPage } from './pod-fields.ts';
import { referencePages } from './reference.ts';

const yaml = (value: unknown) => `# ${generatedNotice()}\n${asYaml(value)}`;

const files = new Map(crds.map((crd) => [`manifests/chart/crds/${crd.spec.names.plural}.yaml`, yaml(crd)]));
files.set('docs/reference/pod-fields.md', podFieldsPage);
for (const [name, page] of Object.entries(referencePages)) files.set(`docs/reference/${name}.md`, page);
files.set('manifests/chart/files/alerts.yaml', yaml(alertRules));
files.set('docs/runbook.md', runbookPage);
// A chart can read only the files inside it, so it has a copy of each dashboard.
for (const folder of ['grafana', 'manifests/chart/files/dashboards'])
  for (const each of dashboards) files.set(`${folder}/${each.uid}.json`, `${JSON.stringify(each, null, 2)}\n`);

for (const [path, content] of Object.entries(chartValueFiles)) files.set(path, content);

function write(path: string, content: string): void {
  if (existsSync(path) && readFileSync(path, 'utf8') === content) return;
  if (process.argv.includes('--check')) {
    console.error(`${path} is stale: run \`npm run generate\``);
    process.exitCode = 1;
  } else {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
}

for (const [path, content] of files) write(path, content);
// Last, since it is rendered from the chart as just written.
write('manifests/install.yaml', await installManifest());
