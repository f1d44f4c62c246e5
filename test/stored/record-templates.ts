// Records a release's templates, which every later one must be able to update:
// `node test/stored/record-templates.ts <version> [commit]`. A recording is never changed afterwards.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RECORDED, templatesOf } from '../cdk/variants.ts';
import { checkOut } from '../support/release.ts';

const [version, commit = 'HEAD'] = process.argv.slice(2);
if (!version) throw new Error('name the version to record');
const target = join(import.meta.dirname, 'templates', version);
using release = checkOut(commit);
mkdirSync(target, { recursive: true });
for (const [name, deployment] of Object.entries(RECORDED)) {
  const templates = await templatesOf(deployment, release.path);
  writeFileSync(join(target, `${name}.json`), `${JSON.stringify(templates)}\n`, { flag: 'wx' });
}
