import { type Command, InvalidArgumentError } from 'commander';
import { UsageError } from '../../../contract/errors.ts';
import { printable } from '../../../contract/text.ts';
import { type Replayed, replay } from '../../../operator/replay.ts';
import type { RunSummary } from '../../../runs/item.ts';
import { DEFAULT_LABEL, isLabel, LABEL_FORM, NONE } from '../../../workflow/replay.ts';
import { ApiRefusal, operatorClient } from '../../api-client.ts';
import { withStack } from '../../connect.ts';
import { withExamples } from '../../options.ts';
import { EXIT, note, plural, present, startProgress, table } from '../../output.ts';
import { terminal } from '../../terminal.ts';
import { type FilterOptions, filterFrom, findRuns, requireFilter, withFilterOptions } from './select.ts';

interface ReplayFlags extends FilterOptions {
  workflow: string;
  fromWorkflow?: string;
  all?: boolean;
  label: string;
  deliver?: string[];
  rate?: number;
  dryRun?: boolean;
}

export function addReplay(runs: Command): void {
  withExamples(
    withFilterOptions(runs.command('replay'), '--from-workflow')
      .description('try a workflow once on each recording whose runs a filter matches')
      .requiredOption('--workflow <key>', 'the workflow to launch, by id or key; it needs a manual trigger')
      .option('--all', 'every recording that has a run, without a filter')
      .option(
        '--deliver <operation...>',
        `the forwarded stages whose customers it calls, or ${NONE}; it skips the others`,
      )
      .option(
        '--label <text>',
        'marks its runs and blocks; a new label launches the same recordings again',
        DEFAULT_LABEL,
      )
      .option('--rate <number>', 'the most launches a second; a fraction is allowed', parseRate)
      .option('--dry-run', 'show what would be launched')
      .action(run),
    'stagewire runs replay --since 7d --from-workflow gate-check --workflow new-model --dry-run',
    'stagewire runs replay --device gate --since 7d --workflow gate-check --deliver none --label v2 --rate 5',
  );
}

function parseRate(text: string): number {
  if (!(Number(text) >= 0.001)) throw new InvalidArgumentError('Use a number from 0.001.');
  return Number(text);
}

async function run(options: ReplayFlags): Promise<void> {
  const { workflow, fromWorkflow, label, rate, dryRun = false } = options;
  if (!workflow) throw new UsageError('usage', '--workflow must not be empty');
  if (fromWorkflow === '') throw new UsageError('usage', '--from-workflow must not be empty');
  if (!isLabel(label)) throw new UsageError('usage', `--label must be ${LABEL_FORM}`);
  const named = options.deliver?.flatMap((each) => each.split(','));
  if (named?.includes(NONE) && named.length > 1) throw new UsageError('usage', `--deliver ${NONE} must stand alone`);
  const request = { workflowId: workflow, label, deliver: named?.filter((each) => each !== NONE) };
  const selection = { ...options, workflow: fromWorkflow };
  requireFilter(selection);
  const filter = filterFrom(selection);

  const replayed = await withStack(options, async (stack) => {
    const api = dryRun && !stack.live ? undefined : await operatorClient(stack);
    const launch = async ({ tenant, runId }: RunSummary, dryRun = false): Promise<unknown> =>
      api?.('POST', `/workflows/runs/${runId}/replay`, { tenant, body: JSON.stringify({ ...request, dryRun }) });
    const sources = await findRuns(stack, filter, selection);
    // Only the deployment knows which stages are forwarded. Any other refusal is reported with its recording.
    if (sources[0]) {
      await launch(sources[0], true).catch((error: unknown) => {
        if (error instanceof ApiRefusal && error.problem === 'invalid_replay')
          throw new UsageError('usage', `--${error.message}`);
      });
    }
    using progress = startProgress();
    return await replay(stack, sources, {
      ...{ workflow, label, rate, dryRun, launch },
      onProgress: (done, total) => progress.update(`Recording ${done} of ${total}…`),
    });
  });

  const { launched = [], earlier = [], failed = [], skipped = [] } = Object.groupBy(replayed, ({ outcome }) => outcome);
  present(options, { dryRun, launched, earlier, failed, skipped }, () => {
    if (replayed.length === 0) return 'No run matches.';
    const rows = [...launched, ...failed].map(rowOf);
    const summary = `${dryRun ? 'Would launch' : 'Launched'} ${plural(launched.length, 'run')}.`;
    return rows.length === 0 ? summary : `${table([], rows)}\n${summary}`;
  });
  if (earlier.length > 0) note(`Launched earlier: ${earlier.length}. A new --label launches those again.`);
  if (failed.length === 0) return;
  note(`Failed: ${failed.length}. Not tried: ${skipped.length}. The same command goes on with those.`);
  terminal().exitCode = EXIT.failed;
}

function rowOf({ runId, key, error }: Replayed): string[] {
  return [error === undefined ? runId : 'failed', key, error ?? ''].map(printable);
}
