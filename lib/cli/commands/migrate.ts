import type { Command } from 'commander';
import { type Migrated, migrate } from '../../operator/migrate.ts';
import { withStack } from '../connect.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { plural, present, startProgress } from '../output.ts';

export function addMigrate(program: Command): void {
  withExamples(
    withStackOptions(program.command('migrate'))
      .description('bring stored data up to this release; safe to repeat, and to run beside traffic')
      .option('--dry-run', 'count what would change')
      .action(run),
    'stagewire migrate --stack stagewire',
  );
}

async function run(options: StackOptions & { dryRun?: boolean }): Promise<void> {
  const { dryRun = false } = options;
  const describe = ({ markers, failedRuns }: Migrated): string =>
    `${dryRun ? 'Would make' : 'Made'} ${plural(markers, 'marker')} searchable${failedRuns > 0 ? `, and ${plural(failedRuns, 'run')} with a failure recoverable` : ''}`;
  const migrated = await withStack(options, async (stack) => {
    using progress = startProgress();
    return await migrate(stack, { dryRun, onProgress: (sofar) => progress.update(`${describe(sofar)} so far…`) });
  });
  present(options, { dryRun, ...migrated }, () =>
    migrated.markers + migrated.failedRuns === 0 ? 'The stored data is up to date.' : `${describe(migrated)}.`,
  );
}
