import type { Command } from 'commander';
import { messageOf, Refusal, UsageError } from '../../../contract/errors.ts';
import { printable } from '../../../contract/text.ts';
import { retryStage } from '../../../runs/manage.ts';
import { hasFailed, type Run } from '../../../workflow/run.ts';
import { noteInLog } from '../../audit.ts';
import { type Target, withStack } from '../../connect.ts';
import { withExamples } from '../../options.ts';
import { EXIT, note, plural, present, startProgress, table } from '../../output.ts';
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

interface RetryOptions extends FilterOptions {
  operation?: string;
  all?: boolean;
  dryRun?: boolean;
}

interface Retry {
  runId: string;
  operation: string;
  /** Why it was not retried after all. */
  error?: string;
}

const RUNS_AT_ONCE = 10;

export function addRetry(runs: Command): void {
  withExamples(
    withFilterOptions(runs.command('retry'))
      .description('retry failed and timed-out stages: of one run, or of every failed run that a filter matches')
      .argument('[id]', "a run's id")
      .argument('[operation]', 'one of its stages (default: all that failed)')
      .option('--operation <name>', 'only this stage')
      .option('--all', 'every failed run, without a filter')
      .option('--dry-run', 'show what would be retried')
      .action((id: string | undefined, operation: string | undefined, options: RetryOptions) =>
        retry(id, { ...options, operation: operation ?? options.operation }),
      ),
    'stagewire runs retry 5f0c2d9e8a7b6c5d4e3f2a1b forwarder',
    'stagewire runs retry --workflow gate-check --since 6h --dry-run',
  );
}

async function retry(id: string | undefined, options: RetryOptions): Promise<void> {
  const { all, operation, dryRun = false } = options;
  if (id !== undefined && (all || isFiltered(options)))
    throw new UsageError('usage', "give a run's id or a filter, not both");
  if (id === undefined) requireFilter({ ...options, all: all || Boolean(operation) });
  const retries = await withStack(options, async (stack) => {
    if (!stack.live && !dryRun) note('The stack is stopped; retried stages go on when it next runs.');
    return id === undefined
      ? retryMatching(stack, options)
      : retryOne(stack, await findRun(stack, id, options), options);
  });

  const retried = retries.filter(({ error }) => !error);
  const refused = retries.filter(({ error }) => error);
  present(options, { dryRun, retried, refused }, () => {
    const rows = retries.map(({ runId, operation, error = '' }) => [runId, operation, error].map(printable));
    const summary = `${dryRun ? 'Would retry' : 'Retried'} ${plural(retried.length, 'stage')}.`;
    return rows.length === 0 ? 'No failed stage matches.' : `${table([], rows)}\n${summary}`;
  });
  if (refused.length > 0) terminal().exitCode = EXIT.failed;
}

async function retryOne(stack: Target, run: Run, options: RetryOptions): Promise<Retry[]> {
  const { operation, dryRun } = options;
  if (operation !== undefined && !dryRun) {
    await retryAudited(stack, run, operation);
    return [{ runId: run.runId, operation }];
  }
  const retries = await retryFailed(stack, run, options);
  if (retries.length > 0) return retries;
  const stages = run.stages.map((stage) => `${stage.operation} (${stage.state})`).join(', ');
  const wanted = operation === undefined ? 'no stage' : `no stage named ${operation}`;
  throw new Refusal(
    'not_retryable',
    `run ${run.runId} is ${run.state}, and has ${wanted} that can be retried; it has ${stages}`,
  );
}

async function retryMatching(stack: Target, options: RetryOptions): Promise<Retry[]> {
  const matching = await findRuns(stack, filterFrom({ ...options, state: options.state ?? 'failed' }), options);
  using progress = startProgress();
  const retries: Retry[] = [];
  for (let start = 0; start < matching.length; start += RUNS_AT_ONCE) {
    progress.update(`Run ${start + 1} of ${matching.length}…`);
    const batch = matching.slice(start, start + RUNS_AT_ONCE).map(async (summary) => {
      const run = await stack.runs.get(summary);
      return run ? retryFailed(stack, run, options) : [];
    });
    retries.push(...(await Promise.all(batch)).flat());
  }
  return retries;
}

/** A stage that cannot be retried does not stop the others. */
async function retryFailed(stack: Target, seen: Run, options: RetryOptions): Promise<Retry[]> {
  const retries: Retry[] = [];
  let run = seen;
  for (const { operation } of seen.state === 'cancelled' ? [] : seen.stages.filter(hasFailed)) {
    if ((options.operation ?? operation) !== operation) continue;
    try {
      if (!options.dryRun) run = await retryAudited(stack, run, operation);
      retries.push({ runId: run.runId, operation });
    } catch (error) {
      retries.push({ runId: run.runId, operation, error: messageOf(error) });
    }
  }
  return retries;
}

async function retryAudited(stack: Target, seen: Run, operation: string): Promise<Run> {
  const run = await retryStage(stack, seen, operation);
  await noteInLog(stack, { action: 'run.retried', ...run.tenant, subject: run.runId, detail: operation });
  return run;
}
