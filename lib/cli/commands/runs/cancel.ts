import type { Command } from 'commander';
import { cancelRun } from '../../../runs/manage.ts';
import { summaryView } from '../../../runs/view.ts';
import { withStack } from '../../connect.ts';
import { withExamples } from '../../options.ts';
import { present } from '../../output.ts';
import { findRun, type TenantOptions, withTenantOptions } from './select.ts';

export function addCancel(runs: Command): void {
  withExamples(
    withTenantOptions(runs.command('cancel'))
      .description('end a running run; results that come later are refused')
      .argument('<id>', "the run's id")
      .action(async (id: string, options: TenantOptions) => {
        const run = await withStack(options, async (stack) => cancelRun(stack, await findRun(stack, id, options)));
        present(options, summaryView(run), () => `Run ${id} is cancelled.`);
      }),
    'stagewire runs cancel 5f0c2d9e8a7b6c5d4e3f2a1b',
  );
}
