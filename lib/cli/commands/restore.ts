import type { Command } from 'commander';
import { UsageError } from '../../contract/errors.ts';
import { printable } from '../../contract/text.ts';
import { prepareTable, undeleteObjects } from '../../operator/restore.ts';
import { parseTime } from '../../runs/filter.ts';
import { asFlags, type JsonOption, withExamples, withJson } from '../options.ts';
import { plural, present, startProgress } from '../output.ts';

export function addRestore(program: Command): void {
  const restore = program
    .command('restore')
    .description('make restored data ready for a deployment, with your AWS credentials');
  withExamples(
    withJson(restore.command('table'))
      .description('check a restored table, and turn on its TTL, its backups and its deletion protection')
      .argument('<name>')
      .action(table),
    'stagewire restore table stagewire-restored',
  );
  withExamples(
    withJson(restore.command('documents'))
      .description('bring back the objects that were deleted from a documents bucket')
      .argument('<bucket>')
      .requiredOption('--to <when>', 'the time to which the table was restored')
      .action(documents),
    'stagewire restore documents stagewire-data-documents-1a2b3c --to 2026-09-24T14:00:00Z',
  );
}

async function table(name: string, options: JsonOption): Promise<void> {
  if (!name) throw new UsageError('usage', "the table's name must not be empty");
  await prepareTable(name, {});
  present(options, { table: name }, () => `${printable(name)} is ready for the construct's \`restore\`.`);
}

async function documents(bucket: string, options: JsonOption & { to: string }): Promise<void> {
  if (!bucket) throw new UsageError('usage', "the bucket's name must not be empty");
  const since = asFlags(() => parseTime('to', options.to, Date.now()));
  using progress = startProgress();
  const restored = await undeleteObjects(bucket, since, {}, (sofar) =>
    progress.update(`${plural(sofar, 'object')} so far…`),
  );
  present(options, { bucket, restored }, () => `Brought back ${plural(restored, 'object')}.`);
}
