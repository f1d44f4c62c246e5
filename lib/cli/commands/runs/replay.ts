import { type Command, InvalidArgumentError } from 'commander';
import { UsageError } from '../../../contract/errors.ts';
import { printable } from '../../../contract/text.ts';
import { type Replayed, replay } from '../../../operator/replay.ts';
import { operatorClient } from '../../api-client.ts';
import { withStack } from '../../connect.ts';
import { withExamples } from '../../options.ts';
import { EXIT, note, plural, present, startProgress, table } from '../../output.ts';
import { type FilterOptions, filterFrom, findRuns, requireFilter, withFilterOptions } from './select.ts';

interface ReplayFlags extends FilterOptions {
  workflow: string;
  fromWorkflow?: string;
  all?: boolean;
  label?: string;
  rate?: number;
  dryRun?: boolean;
}

export function addReplay(runs: Command): void {
  withExamples(
    withFilterOptions(runs.command('replay'), '--from-workflow')
      .description('launch a workflow once for each recording whose runs a filter matches')
      .requiredOption('--workflow <key>', 'the workflow to launch, by id or key; it needs a manual trigger')
      .option('--all', 'every recording that has a run, without a filter')
      .option('--label <text>', 'launch again what an earlier replay, with another label or none, has launched')
      .option('--rate <number>', 'the most launches a second; a fraction is allowed', parseRate)
      .option('--dry-run', 'show what would be launched')
      .action(run),
    'stagewire runs replay --since 7d --from-workflow gate-check --workflow new-model --dry-run',
    'stagewire runs replay --device gate --since 7d --workflow gate-check --label v2 --rate 5',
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
  const selection = { ...options, workflow: fromWorkflow };
  requireFilter(selection);
  const filter = filterFrom(selection);

  const replayed = await withStack(options, async (stack) => {
    const api = dryRun ? undefined : await operatorClient(stack);
    const sources = await findRuns(stack, filter, selection);
    using progress = startProgress();
    return await replay(stack, sources, {
      ...{ workflow, label, rate, dryRun },
      launch: async (tenant, body, idempotencyKey) =>
        api?.('POST', '/workflows/runs', { tenant, body, idempotencyKey }),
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
  process.exitCode = EXIT.failed;
}

function rowOf({ runId, key, error }: Replayed): string[] {
  return [error === undefined ? runId : 'failed', key, error ?? ''].map(printable);
}
