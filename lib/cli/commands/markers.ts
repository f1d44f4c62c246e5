import type { Command } from 'commander';
import { UsageError } from '../../contract/errors.ts';
import { tenantOf } from '../../contract/identities.ts';
import { clip, printable } from '../../contract/text.ts';
import { parseMarkerFilter, searchMarkers } from '../../media/markers.ts';
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE } from '../../runs/filter.ts';
import type { Marker } from '../../sdk/types.ts';
import { withStack } from '../connect.ts';
import { asFlags, parseCount, type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { formatSeconds, note, present, table } from '../output.ts';

interface ListOptions extends StackOptions {
  organisation: string;
  project?: string;
  device?: string;
  name?: string;
  from?: string;
  to?: string;
  limit: number;
}

type Found = Marker & { deviceId: string; duration: number; runId?: string; operation?: string };

export function addMarkers(program: Command): void {
  const markers = program.command('markers').description('search the markers that stages have stored');
  withExamples(
    withStackOptions(markers.command('list'))
      .description("list a project's markers by their start")
      .requiredOption('--organisation <id>', 'the organisation')
      .option('--project <id>', "the project (default: the organisation's id)")
      .option('--device <key>', 'only this device')
      .option('--name <name>', 'only markers of this name')
      .option('--from <when>', 'only those that start at or after an ISO 8601 time, Unix seconds, or an age such as 2h')
      .option('--to <when>', 'only those that start before such a time')
      .option('--limit <number>', 'the most markers to show', parseCount, DEFAULT_PAGE_SIZE)
      .action(list),
    'stagewire markers list --organisation acme --project yard --device gate --from 24h',
  );
}

async function list(options: ListOptions): Promise<void> {
  const tenant = tenantOf(options.organisation, options.project);
  if (!tenant) throw new UsageError('usage', '--organisation must not be empty');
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
      : table(['START', 'LENGTH', 'DEVICE', 'NAME', 'RUN', 'STAGE', 'DESCRIPTION'], markers.map(rowOf)),
  );
  if (cursor) note('There are more; raise --limit, or narrow the filter.');
}

function rowOf({ startTimestamp, duration, deviceId, name, runId = '', operation = '', description }: Found): string[] {
  const texts = [deviceId, name, runId, operation, clip(description ?? '', 80)];
  return [formatSeconds(startTimestamp), `${duration}s`, ...texts.map(printable)];
}
