import type { Command } from 'commander';
import { clip, printable } from '../../../contract/text.ts';
import { DEFAULT_PAGE_SIZE } from '../../../runs/filter.ts';
import { type ListedView, listedViews } from '../../../runs/reasons.ts';
import { formatElapsed } from '../../../runs/words.ts';
import { withStack } from '../../connect.ts';
import { parseCount, withExamples } from '../../options.ts';
import { note, paintState, present, table } from '../../output.ts';
import { type FilterOptions, filterFrom, findRuns, withFilterOptions } from './select.ts';

export function addList(runs: Command): void {
  withExamples(
    withFilterOptions(runs.command('list'))
      .description('list runs, newest first')
      .option('--limit <number>', 'the most runs to show', parseCount, DEFAULT_PAGE_SIZE)
      .action(list),
    'stagewire runs list',
    'stagewire runs list --state failed --ended-since 2h --stack stagewire',
  );
}

async function list(options: FilterOptions & { limit: number }): Promise<void> {
  const filter = filterFrom(options);
  const { runs, more } = await withStack(options, async (stack) => {
    const found = await findRuns(stack, filter, options, options.limit + 1);
    return { runs: await listedViews(stack, found.slice(0, options.limit)), more: found.length > options.limit };
  });
  const reason = runs.some((run) => run.reason) ? ['REASON'] : [];
  present(options, { runs, more }, () =>
    runs.length === 0
      ? 'No run matches. `stagewire runs start` opens one.'
      : table(['RUN', 'WORKFLOW', 'STATE', 'STARTED', 'TOOK', 'TENANT', 'RECORDING', ...reason], runs.map(rowOf)),
  );
  if (more) note('There are more; raise --limit, or narrow the filter.');
}

function rowOf({ runId, workflow, state, startedAt, endedAt, tenant, key, reason = '' }: ListedView): string[] {
  return [
    runId,
    printable(workflow.name),
    paintState(state),
    `${formatElapsed(Date.now() - Date.parse(startedAt))} ago`,
    endedAt === undefined ? '' : formatElapsed(Date.parse(endedAt) - Date.parse(startedAt)),
    printable([...new Set([tenant.organisationId, tenant.projectId])].join('/')),
    printable(key),
    printable(clip(reason, 100)),
  ];
}
