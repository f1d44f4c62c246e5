import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { CommandError, UsageError } from '../../contract/errors.ts';
import { ALL_PROJECTS } from '../../contract/identities.ts';
import { printable, quote } from '../../contract/text.ts';
import { type PurgeCounts, type PurgeScope, purgeTenant } from '../../operator/purge.ts';
import { noteInLog } from '../audit.ts';
import { withStack } from '../connect.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { EXIT, note, plural, present, startProgress } from '../output.ts';
import { terminal } from '../terminal.ts';
import { addListAndLimits } from './tenant-limits.ts';

interface PurgeOptions extends StackOptions {
  organisation: string;
  project?: string;
  dryRun?: boolean;
  yes?: boolean;
}

export function addTenants(program: Command): void {
  const tenants = program
    .command('tenants')
    .description('list customers, limit them, and delete what is stored of one');
  addListAndLimits(tenants);
  withExamples(
    withStackOptions(tenants.command('purge'))
      .description("delete a tenant's runs, blocks, objects, destinations and tokens, but not its recordings")
      .requiredOption('--organisation <id>', 'the organisation')
      .option('--project <id>', 'only this project (default: all)')
      .option('--dry-run', 'count what would be deleted')
      .option('--yes', 'do not ask')
      .action(purge),
    'stagewire tenants purge --organisation acme --dry-run',
    'stagewire tenants purge --organisation acme --project yard --yes --stack stagewire',
  );
}

async function purge(options: PurgeOptions): Promise<void> {
  const { organisation: organisationId, project, dryRun = false } = options;
  // An unset shell variable must not widen a project's purge to its organisation.
  if (!organisationId || project === '')
    throw new UsageError('usage', '--organisation and --project must not be empty');
  const scope = { organisationId, projectId: project === ALL_PROJECTS ? undefined : project };
  if (!dryRun && !options.yes) await confirm(scope);

  const { counts, complete } = await withStack(options, async (stack) => {
    using progress = startProgress();
    const onProgress = (sofar: PurgeCounts): void =>
      progress.update(`${dryRun ? 'Found' : 'Deleted'} ${describe(sofar)}`);
    const purged = await purgeTenant(stack, scope, { dryRun, live: stack.live, onProgress });
    if (!dryRun) await noteInLog(stack, { action: 'tenant.purged', ...scope, detail: describe(purged.counts) });
    return purged;
  });
  present(
    options,
    { ...scope, dryRun, complete, ...counts },
    () => `${dryRun ? 'Would delete' : 'Deleted'} ${describe(counts)}.`,
  );
  if (complete) return;
  note('New data keeps arriving for this tenant. Stop its hand-offs, and run this again.');
  terminal().exitCode = EXIT.failed;
}

function describe(counts: PurgeCounts): string {
  return Object.entries(counts)
    .map(([kind, count]) => plural(count, kind.slice(0, -1)))
    .join(', ');
}

async function confirm({ organisationId, projectId }: PurgeScope): Promise<void> {
  if (!terminal().stdin.isTTY)
    throw new UsageError('usage', 'a purge cannot be undone; pass --yes, or --dry-run to count first');
  const which = projectId === undefined ? 'every project' : `project ${quote(projectId)}`;
  const prompt = createInterface({ input: terminal().stdin, output: terminal().stderr });
  const question = `This deletes ${which} of ${quote(organisationId)} for good. Type the organisation's id: `;
  const answer = await prompt.question(printable(question)).finally(() => prompt.close());
  if (answer.trim() !== organisationId) throw new CommandError('refused', 'that is not its id; nothing was deleted');
}
