import type { Command } from 'commander';
import pLimit from 'p-limit';
import { messageOf, Refusal, UsageError } from '../../../contract/errors.ts';
import { printable } from '../../../contract/text.ts';
import type { RunSummary } from '../../../runs/item.ts';
import { cancelRun } from '../../../runs/manage.ts';
import { summaryView } from '../../../runs/view.ts';
import type { Run } from '../../../workflow/run.ts';
import { noteInLog } from '../../audit.ts';
import { type Target, withStack } from '../../connect.ts';
import { withExamples } from '../../options.ts';
import { EXIT, plural, present, startProgress, table } from '../../output.ts';
import { terminal } from '../../terminal.ts';
import {
  type FilterOptions,
  filterFrom,
  findRun,
  findRuns,
  isFiltered,
  requireFilter,
  withFilterOptions,
} from './select.ts';

interface CancelOptions extends FilterOptions {
  all?: boolean;
  dryRun?: boolean;
}

interface Cancellation {
  runId: string;
  key: string;
  /** Why it is not cancelled after all. */
  error?: string;
}

const RUNS_AT_ONCE = 10;

export function addCancel(runs: Command): void {
  withExamples(
    withFilterOptions(runs.command('cancel'))
      .description('end a running run, or every one that a filter matches; results that come later are refused')
      .argument('[id]', "a run's id")
      .option('--all', 'every running run, without a filter')
      .option('--dry-run', 'show what would be cancelled')
      .action((id: string | undefined, options: CancelOptions) =>
        id === undefined ? cancelMatching(options) : cancelOne(id, options),
      ),
    'stagewire runs cancel 5f0c2d9e8a7b6c5d4e3f2a1b',
    'stagewire runs cancel --workflow new-model --since 1h --dry-run',
  );
}

async function cancelOne(id: string, options: CancelOptions): Promise<void> {
  if (options.all || isFiltered(options)) throw new UsageError('usage', "give a run's id or a filter, not both");
  const run = await withStack(options, async (stack) => {
    const found = await findRun(stack, id, options);
    // Cancelling a run that has ended writes nothing, and says why.
    return options.dryRun && found.state === 'running' ? found : cancelAudited(stack, found);
  });
  present(options, summaryView(run), () => `Run ${id} ${run.state === 'running' ? 'would be' : 'is'} cancelled.`);
}

async function cancelMatching(options: CancelOptions): Promise<void> {
  const { state = 'running', dryRun = false } = options;
  requireFilter(options);
  if (state !== 'running') throw new UsageError('usage', '--state must be running, as no other run can be cancelled');
  const filter = filterFrom({ ...options, state });
  const outcomes = await withStack(options, async (stack) => {
    const matching = await findRuns(stack, filter, options);
    using progress = startProgress();
    return await pLimit(RUNS_AT_ONCE).map(matching, (summary, index) => {
      progress.update(`Run ${index + 1} of ${matching.length}…`);
      return cancelListed(stack, summary, dryRun);
    });
  });

  const all = outcomes.flat();
  const { cancelled = [], failed = [] } = Object.groupBy(all, ({ error }) => (error ? 'failed' : 'cancelled'));
  present(options, { dryRun, cancelled, failed }, () => {
    const rows = all.map(({ runId, key, error = '' }) => [runId, key, error].map(printable));
    const summary = `${dryRun ? 'Would cancel' : 'Cancelled'} ${plural(cancelled.length, 'run')}.`;
    return rows.length === 0 ? 'No running run matches.' : `${table([], rows)}\n${summary}`;
  });
  if (failed.length > 0) terminal().exitCode = EXIT.failed;
}

/** A run that has ended by itself since it was listed is left out. One that fails does not stop the others. */
async function cancelListed(stack: Target, summary: RunSummary, dryRun: boolean): Promise<Cancellation[]> {
  const { runId, key } = summary;
  try {
    const run = await stack.runs.get(summary);
    if (run?.state !== 'running') return [];
    if (!dryRun) await cancelAudited(stack, run);
    return [{ runId, key }];
  } catch (error) {
    return error instanceof Refusal ? [] : [{ runId, key, error: messageOf(error) }];
  }
}

async function cancelAudited(stack: Target, seen: Run): Promise<Run> {
  const run = await cancelRun(stack, seen);
  if (seen.state === 'running') await noteInLog(stack, { action: 'run.cancelled', ...run.tenant, subject: run.runId });
  return run;
}
