import type { Command } from 'commander';
import { CommandError, UsageError } from '../../contract/errors.ts';
import { printable, quote } from '../../contract/text.ts';
import { placeOf } from '../../media/entries.ts';
import type { Trial } from '../../media/replays.ts';
import { eraseAll } from '../../operator/erase.ts';
import { tenantKey } from '../../platform/layout.ts';
import { noteInLog } from '../audit.ts';
import { type Target, withStack } from '../connect.ts';
import { withExamples } from '../options.ts';
import { plural, present, startProgress, table } from '../output.ts';
import { describeErased } from './media.ts';
import { type TenantOptions, withTenantOptions } from './runs/select.ts';

export function addReplays(program: Command): void {
  const replays = program.command('replays').description('list and discard what `runs replay` has made');
  withExamples(
    withTenantOptions(replays.command('list')).description('list the labels of replays').action(list),
    'stagewire replays list',
  );
  withExamples(
    withTenantOptions(replays.command('discard'))
      .description("delete a replay's runs, markers and detections")
      .argument('<label>')
      .option('--dry-run', 'count its recordings')
      .action(discard),
    'stagewire replays discard v2',
  );
}

async function trialsOf(
  { replays }: Target,
  { organisation, project }: TenantOptions,
  label?: string,
): Promise<Trial[]> {
  // An unset shell variable must not widen a discard.
  if (organisation === '' || project === '' || label === '') {
    throw new UsageError('usage', 'the label, --organisation and --project must not be empty');
  }
  const isWanted = ({ tenant: { organisationId, projectId } }: Trial): boolean =>
    (organisation ?? organisationId) === organisationId && (project ?? projectId) === projectId;
  return (await Array.fromAsync(replays.list(label), (page) => page.filter(isWanted))).flat();
}

async function list(options: TenantOptions): Promise<void> {
  const trials = await withStack(options, (stack) => trialsOf(stack, options));
  const replays = [...Map.groupBy(trials, ({ label }) => label)]
    .map(([label, own]) => ({
      label,
      recordings: own.length,
      tenants: new Set(own.map(({ tenant }) => tenantKey(tenant))).size,
      lastLaunchedAt: new Date(own.reduce((last, { at }) => Math.max(last, at), 0)).toISOString(),
    }))
    .sort((a, b) => b.lastLaunchedAt.localeCompare(a.lastLaunchedAt));
  present(options, { replays }, () => {
    if (replays.length === 0) return 'There are no replays. `stagewire runs replay` makes one.';
    const rows = replays.map((replay) => Object.values(replay).map((value) => printable(String(value))));
    return table(['LABEL', 'RECORDINGS', 'TENANTS', 'LAST LAUNCH'], rows);
  });
}

async function discard(label: string, options: TenantOptions & { dryRun?: boolean }): Promise<void> {
  const { dryRun = false, organisation: organisationId, project: projectId } = options;
  const discarded = await withStack(options, async (stack) => {
    const extents = (await trialsOf(stack, options, label)).map(({ tenant, key }) => ({
      ...placeOf(tenant, key),
      replay: label,
    }));
    if (extents.length === 0) {
      throw new CommandError(
        'not_found',
        `there is no replay ${quote(label)}; \`stagewire replays list\` shows the labels`,
      );
    }
    if (dryRun) return { recordings: extents.length };
    await noteInLog(stack, { action: 'replay.discarded', organisationId, projectId, subject: label });
    using progress = startProgress();
    const erased = await eraseAll(stack, extents, {
      live: stack.live,
      onProgress: (sofar) => progress.update(`Deleted ${describeErased(sofar)}…`),
    });
    return { recordings: extents.length, ...erased };
  });
  const where = `on ${plural(discarded.recordings, 'recording')}`;
  present(options, { label, dryRun, ...discarded }, () =>
    'runs' in discarded ? `Deleted ${describeErased(discarded)} ${where}.` : `Would discard the replay ${where}.`,
  );
}
