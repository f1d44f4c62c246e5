import { truncateSync } from 'node:fs';
import { expect, test } from 'vitest';
import { withBundle } from '../../lib/cdk/bundle.ts';
import { loadConfig } from '../../lib/config/load.ts';
import { load, mistakes } from '../support/config.ts';
import { folderWith } from '../support/files.ts';

const elf = (machine) => Buffer.concat([Buffer.from('\x7fELF'), Buffer.alloc(14), Buffer.from([machine, 0])]);
const project = (service, files = {}) => ({
  'stagewire.yaml': { workflows: { stages: { cut: {} } }, services: { cut: { handler: 'stages/cut.ts', ...service } } },
  'stages/cut.ts': 'export const handler = () => undefined;',
  ...files,
});

test('a file keeps its path from the handler, or else from the configuration', () => {
  const files = { 'bin/ffmpeg': elf(183), 'stages/model/a.bin': 'a' };
  const [service] = load(project({ files: ['./bin/ffmpeg', 'stages/model'] }, files)).config.operations;
  expect(service.files.map(({ to }) => to)).toEqual(['bin/ffmpeg', 'model/a.bin']);
});

test.each([
  [{ files: ['bin'] }, elf(62), 'is built for x86_64, and the function is Linux on arm64'],
  [{ files: ['bin'], architecture: 'x86_64' }, elf(183), 'or set architecture: arm64'],
  [{ files: ['bin'] }, Buffer.from('cffaedfe', 'hex'), 'is built for macOS'],
  [{ files: ['absent'] }, '', 'not a file or a folder'],
  [{ layers: ['arn:aws:lambda:eu-west-1:111122223333:layer:ffmpeg'] }, '', 'with its version'],
  [{ secrets: ['KEY'], env: { KEY: 'hunter2' } }, '', 'env is in the template'],
  [{ ephemeralStorage: 100 }, '', 'ephemeralStorage'],
])('%j is a mistake', (service, program, message) => {
  expect(mistakes(project(service, { 'bin/tool': program }))).toEqual([expect.stringContaining(message)]);
});

test('files that Lambda cannot hold are refused, with the largest', () => {
  using folder = folderWith(project({ files: ['model.bin'] }, { 'model.bin': '' }));
  truncateSync(folder.file('model.bin'), 251 * 1_048_576);
  expect(() => loadConfig({ files: [folder.file('stagewire.yaml')], target: 'aws', env: {} })).toThrow(
    /over Lambda's limit .* "model.bin"/,
  );
});

test("a package's program for another architecture is refused too", () => {
  using folder = folderWith({
    'cut.ts': "import path from 'tool';\nexport const handler = () => path;",
    'node_modules/tool/index.js': "module.exports = __dirname + '/tool';",
    'node_modules/tool/tool': elf(62),
  });
  const bundle = (architecture) => withBundle({ handler: folder.file('cut.ts'), files: [], architecture }, () => true);
  expect(() => bundle('arm64')).toThrow('imports "tool", whose program is built for x86_64');
  expect(bundle('x86_64')).toBe(true);
});
