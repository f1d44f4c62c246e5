import type { Command } from 'commander';
import { CommandError, UsageError } from '../../contract/errors.ts';
import { ALL_PROJECTS, type Tenant, tenantOf } from '../../contract/identities.ts';
import { printable, quote } from '../../contract/text.ts';
import type { Erased } from '../../engine/erasure.ts';
import { placeOf } from '../../media/entries.ts';
import { eraseAll } from '../../operator/erase.ts';
import { type Applied, applyRetention } from '../../operator/retention.ts';
import { tenantKey } from '../../platform/layout.ts';
import { noteInLog } from '../audit.ts';
import { type Target, withStack } from '../connect.ts';
import {
  type ConfigOptions,
  configFrom,
  type StackOptions,
  withConfigFiles,
  withExamples,
  withStackOptions,
} from '../options.ts';
import { note, plural, present, startProgress } from '../output.ts';
import { findRuns, type TenantOptions } from './runs/select.ts';

export function addMedia(program: Command): void {
  const media = program.command('media').description('delete what is stored of recordings');
  withExamples(
    withStackOptions(media.command('erase'))
      .description("erase a recording's runs, results and blocks for good, but not its video")
      .argument('<key>', "the recording's key")
      .option('--organisation <id>', 'the organisation (default: that of its runs)')
      .option('--project <id>', "the project (default: the organisation's id)")
      .action(erase),
    'stagewire media erase yard/1790258400_gate.mp4 --organisation acme --project yard',
  );
  withExamples(
    withConfigFiles(withStackOptions(media.command('apply-retention')))
      .description("apply the configuration's retention.blocks to the blocks that are stored already")
      .option('--dry-run', 'count what would change, and what would expire at once')
      .action(retain),
    'stagewire media apply-retention --dry-run --stack stagewire',
  );
}

export function describeErased({ runs, blocks }: Erased): string {
  return `${plural(runs, 'run')} and ${plural(blocks, 'block')}`;
}

async function erase(key: string, options: TenantOptions): Promise<void> {
  if (!key || options.organisation === '' || options.project === '') {
    throw new UsageError('usage', 'the key, --organisation and --project must not be empty');
  }
  if (options.project === ALL_PROJECTS) throw new UsageError('usage', '--project must name one project');
  const erased = await withStack(options, async (stack) => {
    const tenant = await ownerOf(stack, key, options);
    await noteInLog(stack, { action: 'media.erased', ...tenant, subject: key });
    using progress = startProgress();
    const onProgress = (sofar: Erased): void => progress.update(`Erased ${describeErased(sofar)}…`);
    return { key, ...tenant, ...(await eraseAll(stack, [placeOf(tenant, key)], { live: stack.live, onProgress })) };
  });
  const owner = printable(`${erased.organisationId}/${erased.projectId}`);
  present(options, erased, () => `Erased ${describeErased(erased)} of ${owner}. The video file stays.`);
  if (erased.runs + erased.blocks === 0) note('Nothing was stored. If you expected more, check the key and --project.');
}

async function ownerOf(stack: Target, key: string, options: TenantOptions): Promise<Tenant> {
  const named = options.organisation && tenantOf(options.organisation, options.project);
  if (named) return named;
  const runs = await findRuns(stack, { key }, options);
  const [tenant, another] = new Map(runs.map((run) => [tenantKey(run.tenant), run.tenant])).values();
  if (tenant && !another) return tenant;
  const cause = tenant ? 'several tenants have runs' : 'no run is left';
  throw new CommandError('not_found', `${cause} on ${quote(key)}; name its tenant with --organisation and --project`);
}

async function retain(options: StackOptions & ConfigOptions & { dryRun?: boolean }): Promise<void> {
  const { dryRun = false } = options;
  const { config } = configFrom(options, options.stack === undefined ? 'local' : 'aws');
  const describe = ({ changed, expired }: Applied): string =>
    `${dryRun ? 'Would change' : 'Changed'} the expiry of ${plural(changed, 'block')}, of which ${expired} expire at once`;
  const applied = await withStack(options, async (stack) => {
    using progress = startProgress();
    const done = await applyRetention(stack, config, {
      dryRun,
      onProgress: (sofar) => progress.update(`${describe(sofar)}…`),
    });
    if (!dryRun) await noteInLog(stack, { action: 'media.retentionApplied', detail: describe(done) });
    return done;
  });
  present(options, { dryRun, ...applied }, () => `${describe(applied)}.`);
}
