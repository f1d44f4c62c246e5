import { type Command, InvalidArgumentError } from 'commander';
import { printable } from '../../../contract/text.ts';
import { DEFAULT_PAGE_SIZE } from '../../../runs/filter.ts';
import { summaryView } from '../../../runs/view.ts';
import { formatElapsed } from '../../../runs/words.ts';
import type { RunSummary } from '../../../store/run-item.ts';
import { withStack } from '../../connect.ts';
import { withExamples } from '../../options.ts';
import { note, paintState, present, table } from '../../output.ts';
import { type FilterOptions, filterFrom, findRuns, withFilterOptions } from './select.ts';

export function addList(runs: Command): void {
  withExamples(
    withFilterOptions(runs.command('list'))
      .description('list runs, newest first')
      .option('--limit <number>', 'the most runs to show', parseLimit, DEFAULT_PAGE_SIZE)
      .action(list),
    'stagewire runs list',
    'stagewire runs list --state failed --since 2h --stack stagewire',
  );
}

function parseLimit(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Use a whole number from 1.');
  return Number(text);
}

async function list(options: FilterOptions & { limit: number }): Promise<void> {
  const filter = filterFrom(options);
  const found = await withStack(options, (stack) => findRuns(stack, filter, options, options.limit + 1));
  const runs = found.slice(0, options.limit);
  const more = found.length > runs.length;
  present(options, { runs: runs.map(summaryView), more }, () =>
    runs.length === 0
      ? 'No run matches. `stagewire runs start` opens one.'
      : table(['RUN', 'WORKFLOW', 'STATE', 'STARTED', 'TOOK', 'TENANT', 'RECORDING'], runs.map(rowOf)),
  );
  if (more) note('There are more; raise --limit, or narrow the filter.');
}

function rowOf({ runId, workflow, state, startedAt, endedAt, tenant, key }: RunSummary): string[] {
  return [
    runId,
    printable(workflow.name),
    paintState(state),
    `${formatElapsed(Date.now() - startedAt)} ago`,
    endedAt === undefined ? '' : formatElapsed(endedAt - startedAt),
    printable([...new Set([tenant.organisationId, tenant.projectId])].join('/')),
    printable(key),
  ];
}
