import type { Command } from 'commander';
import { Refusal, UsageError } from '../../../contract/errors.ts';
import { isRunId, tenantWorkflowId, workflowIdOf } from '../../../contract/identities.ts';
import { quote } from '../../../contract/text.ts';
import type { Stores } from '../../../functions/stores.ts';
import { parseRunFilter } from '../../../runs/filter.ts';
import type { RunSummary } from '../../../runs/item.ts';
import type { RunFilter } from '../../../runs/listing.ts';
import { hasExpired, RUN_STATES, type Run } from '../../../workflow/run.ts';
import { asFlags, flagOf, type StackOptions, withStackOptions } from '../../options.ts';
import { plural, startProgress } from '../../output.ts';

// How the `runs` commands pick their runs. They read the stores, so they see every tenant and need no token.

export interface TenantOptions extends StackOptions {
  organisation?: string;
  project?: string;
}

export interface FilterOptions extends TenantOptions {
  state?: string;
  workflow?: string;
  key?: string;
  device?: string;
  sourceRef?: string;
  since?: string;
  until?: string;
  endedSince?: string;
}

const FILTERS = ['state', 'workflow', 'key', 'device', 'sourceRef', 'since', 'until', 'endedSince'] as const;
const PAGE_SIZE = 200;

export function withTenantOptions(command: Command): Command {
  return withStackOptions(command)
    .option('--organisation <id>', 'only this organisation')
    .option('--project <id>', 'only this project');
}

export function withFilterOptions(command: Command, workflowFlag = '--workflow'): Command {
  return withTenantOptions(command)
    .option('--state <state>', `only runs that are ${RUN_STATES.join(', ')}`)
    .option(`${workflowFlag} <name>`, 'only runs of this workflow, by id, key or name')
    .option('--key <key>', 'only this recording')
    .option('--device <key>', 'only this device')
    .option('--source-ref <ref>', 'only runs whose hand-off had this sourceRef')
    .option('--since <when>', 'only runs started since an ISO 8601 time, or an age such as 2h')
    .option('--until <when>', 'only runs started before such a time')
    .option('--ended-since <when>', 'only runs ended since such a time');
}

export function filterFrom(options: FilterOptions): RunFilter {
  return asFlags(() => parseRunFilter(options, Date.now()));
}

/** Whether a flag picks among a tenant's runs. */
export function isFiltered(options: FilterOptions): boolean {
  return FILTERS.some((name) => options[name]);
}

/** A command that changes many runs must not reach them all by mistake, such as through an unset shell variable. */
export function requireFilter(options: FilterOptions & { all?: boolean }): void {
  const names = [...FILTERS, 'organisation', 'project'] as const;
  const empty = names.find((name) => options[name] === '');
  if (empty) throw new UsageError('usage', `--${flagOf(empty)} must not be empty`);
  if (!options.all && !names.some((name) => options[name])) {
    throw new UsageError('usage', 'say which runs, with a filter such as --since 2h, or --all');
  }
}

function matches(
  { tenant, workflow }: RunSummary,
  { organisation, project, workflow: wanted }: FilterOptions,
): boolean {
  return (
    (organisation ?? tenant.organisationId) === tenant.organisationId &&
    (project ?? tenant.projectId) === tenant.projectId &&
    (!wanted ||
      [wanted, workflowIdOf(wanted), tenantWorkflowId(tenant, wanted)].includes(workflow.id) ||
      wanted === workflow.name)
  );
}

export async function findRun({ runs }: Stores, id: string, options: TenantOptions): Promise<Run> {
  if (!isRunId(id)) throw new UsageError('usage', `${quote(id)} is not a run's id, which is 24 hex characters`);
  const found = (await runs.withId(id)).filter((run) => !hasExpired(run, Date.now()) && matches(run, options));
  const [run] = found;
  if (!run) throw new Refusal('run_not_found', `there is no run ${id}; \`stagewire runs list\` shows the ids`);
  if (found.length === 1) return run;
  const projects = found.map(({ tenant }) => quote(tenant.projectId)).join(', ');
  throw new UsageError('usage', `several projects have a run ${id}; add --project with one of ${projects}`);
}

/** The newest `limit` runs that match. One tenant's come in order; without both its ids, the whole index is read. */
export async function findRuns(
  { runIndex }: Stores,
  filter: RunFilter,
  options: FilterOptions,
  limit = Number.POSITIVE_INFINITY,
): Promise<RunSummary[]> {
  using progress = startProgress();
  let found: RunSummary[] = [];
  let seen = 0;
  const take = (page: readonly RunSummary[]): void => {
    seen += page.length;
    found = [...found, ...page.filter((run) => matches(run, options))]
      .sort((a, b) => b.startedAt - a.startedAt)
      .slice(0, limit);
    progress.update(`Read ${plural(seen, 'run')}…`);
  };

  const { organisation: organisationId, project: projectId } = options;
  if (organisationId && projectId) {
    let cursor: string | undefined;
    do {
      const page = await runIndex.list({ organisationId, projectId }, filter, { limit: PAGE_SIZE, cursor });
      take(page.runs);
      cursor = page.nextCursor;
    } while (cursor && found.length < limit);
  } else {
    for await (const page of runIndex.scan(filter)) take(page);
  }
  return found;
}
