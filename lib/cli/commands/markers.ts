import type { Command } from 'commander';
import { UsageError } from '../../contract/errors.ts';
import { clip, printable } from '../../contract/text.ts';
import { MARKER_FILTERS, parseMarkerFilter, searchMarkers } from '../../media/markers.ts';
import { deleteMarkers } from '../../operator/erase.ts';
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE } from '../../runs/filter.ts';
import type { Marker } from '../../sdk/types.ts';
import { noteInLog } from '../audit.ts';
import { withStack } from '../connect.ts';
import { asFlags, parseCount, type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { formatSeconds, note, plural, present, startProgress, table } from '../output.ts';
import { tenantIn } from './destinations/named.ts';

interface FilterOptions extends StackOptions {
  organisation: string;
  project?: string;
  device?: string;
  name?: string;
  from?: string;
  to?: string;
  replay?: string;
}

type Found = Marker & { deviceId: string; duration: number; runId?: string; operation?: string; replay?: string };

export function addMarkers(program: Command): void {
  const markers = program.command('markers').description('search and delete the markers that stages have stored');
  withExamples(
    withFilterOptions(markers.command('list'))
      .description("list a project's markers by their start")
      .option('--limit <number>', 'the most markers to show', parseCount, DEFAULT_PAGE_SIZE)
      .action(list),
    'stagewire markers list --organisation acme --project yard --device gate --from 24h',
  );
  withExamples(
    withFilterOptions(markers.command('delete'))
      .description("delete a project's markers that a filter matches, for good")
      .option('--all', 'every marker of the project, without a filter')
      .option('--dry-run', 'count what would be deleted')
      .action(remove),
    'stagewire markers delete --organisation acme --project yard --name person --to 90d --dry-run',
  );
}

function withFilterOptions(command: Command): Command {
  return withStackOptions(command)
    .requiredOption('--organisation <id>', 'the organisation')
    .option('--project <id>', "the project (default: the organisation's id)")
    .option('--device <key>', 'only this device')
    .option('--name <name>', 'only markers of this name')
    .option('--from <when>', 'only those that start at or after an ISO 8601 time, Unix seconds, or an age such as 2h')
    .option('--to <when>', 'only those that start before such a time')
    .option('--replay <label>', 'only those of this replay, or with "none" only live ones');
}

async function remove(options: FilterOptions & { all?: boolean; dryRun?: boolean }): Promise<void> {
  const { all, dryRun = false } = options;
  const tenant = tenantIn(options);
  // An unset shell variable must not widen a deletion.
  const empty = [...MARKER_FILTERS, 'project' as const].find((name) => options[name]?.trim() === '');
  if (empty) throw new UsageError('usage', `--${empty} must not be empty`);
  if (!all && !MARKER_FILTERS.some((name) => options[name])) {
    throw new UsageError('usage', 'say which markers, with a filter such as --device gate, or --all');
  }
  const filter = asFlags(() => parseMarkerFilter(options, Date.now()));
  const describe = (count: number): string => `${dryRun ? 'Would delete' : 'Deleted'} ${plural(count, 'marker')}`;
  const markers = await withStack(options, async (stack) => {
    if (!dryRun) await noteInLog(stack, { action: 'media.markersDeleted', ...tenant, detail: JSON.stringify(filter) });
    using progress = startProgress();
    return await deleteMarkers(stack, tenant, filter, {
      dryRun,
      onProgress: (sofar) => progress.update(`${describe(sofar)}…`),
    });
  });
  present(options, { dryRun, markers }, () => `${describe(markers)}.`);
}

async function list(options: FilterOptions & { limit: number }): Promise<void> {
  const tenant = tenantIn(options);
  const filter = asFlags(() => parseMarkerFilter(options, Date.now()));
  const markers: Found[] = [];
  let cursor: string | undefined;
  await withStack(options, async (stack) => {
    do {
      const limit = Math.min(MAX_PAGE_SIZE, options.limit - markers.length);
      const page = await searchMarkers(stack, tenant, filter, { limit, cursor });
      markers.push(...(page.markers as unknown as Found[]));
      cursor = page.nextCursor ?? undefined;
    } while (cursor && markers.length < options.limit);
  });
  present(options, { markers, more: cursor !== undefined }, () =>
    markers.length === 0
      ? `No marker of ${printable(`${tenant.organisationId}/${tenant.projectId}`)} matches.`
      : table(['START', 'LENGTH', 'DEVICE', 'NAME', 'RUN', 'STAGE', 'REPLAY', 'DESCRIPTION'], markers.map(rowOf)),
  );
  if (cursor) note('There are more; raise --limit, or narrow the filter.');
}

function rowOf(marker: Found): string[] {
  const { startTimestamp, duration, deviceId, name, runId = '', operation = '', replay = '', description } = marker;
  const texts = [deviceId, name, runId, operation, replay, clip(description ?? '', 80)];
  return [formatSeconds(startTimestamp), `${duration}s`, ...texts.map(printable)];
}
