import pLimit from 'p-limit';
import { bindingFor } from '../config/bindings.ts';
import { allOrFirstError } from '../contract/concurrency.ts';
import { InputError } from '../contract/errors.ts';
import { ALL_PROJECTS, type Tenant } from '../contract/identities.ts';
import type { Listing } from '../destinations/directory.ts';
import type { Runtime } from '../functions/runtime.ts';
import { tenantKey } from '../platform/layout.ts';
import { hasEnded, hasFailed, type RunState } from '../workflow/run.ts';
import { retry } from '../workflow/transitions.ts';
import type { RunSummary } from './item.ts';
import { updateRun } from './update.ts';

/** In this order, a run that is retried is not met again. A completed run's failures were taken up by other stages. */
const STATES: readonly RunState[] = ['running', 'failed'];
const RUNS_PER_PAGE = 100;
const AT_ONCE = 10;
/** A request ends after 29 seconds. */
const TIME_FOR_PAGES = 10_000;

/** The runs of one tenant, or of all, in one state. */
interface Section {
  readonly name: string;
  readonly tenant?: Tenant;
  readonly state: RunState;
}

/** Retries the stages that have failed or timed out at a destination since a time. `nextCursor` leads to more. */
export async function recover(
  runtime: Runtime,
  listing: Listing,
  { since, cursor }: { since: number; cursor?: string },
): Promise<{ retried: number; nextCursor: string | null }> {
  const [first, at] = cursor ? Buffer.from(cursor, 'base64url').toString().split(' ') : [];
  const all = await sectionsOf(runtime, listing);
  const start = first === undefined ? 0 : all.findIndex(({ name }) => name === first);
  if (start < 0) throw new InputError('invalid_request', 'cursor is not valid; pass the last nextCursor unchanged');

  const stopAt = Date.now() + TIME_FOR_PAGES;
  const inTurn = pLimit(AT_ONCE);
  let [retried, after] = [0, at || undefined];
  for (const section of all.slice(start)) {
    do {
      if (Date.now() > stopAt) {
        return { retried, nextCursor: Buffer.from(`${section.name} ${after ?? ''}`).toString('base64url') };
      }
      const page = await readPage(runtime, section, since, after);
      const recent = page.runs.filter(({ endedAt = since }) => endedAt >= since);
      const counts = await allOrFirstError(recent.map((run) => inTurn(() => recoverRun(runtime, listing, run, since))));
      retried += counts.reduce((sum, count) => sum + count, 0);
      after = page.nextCursor;
    } while (after);
  }
  return { retried, nextCursor: null };
}

async function sectionsOf({ states }: Runtime, { id, tenant }: Listing): Promise<Section[]> {
  const tenants = tenant?.projectId === ALL_PROJECTS ? await states.projects(id) : [tenant];
  return tenants.flatMap((each) =>
    STATES.map((state) => ({ name: `${each && tenantKey(each)}.${state}`, tenant: each, state })),
  );
}

async function readPage(
  { config, runIndex }: Runtime,
  { tenant, state }: Section,
  since: number,
  cursor: string | undefined,
): Promise<{ runs: RunSummary[]; nextCursor?: string }> {
  // A destination of the file may serve any tenant, and only the operator can name it.
  if (!tenant) return runIndex.inState(state, cursor);
  // Runs are listed by their start, which can lie as far before a failure as a workflow's timeouts allow.
  const longest = Math.max(
    0,
    ...config.workflows.map(({ stages }) => stages.reduce((sum, { timeoutMs }) => sum + timeoutMs, 0)),
  );
  return runIndex.list(tenant, { state, since: since - longest }, { limit: RUNS_PER_PAGE, cursor });
}

async function recoverRun(runtime: Runtime, { id }: Listing, summary: RunSummary, since: number): Promise<number> {
  const goesThere = async (operation: string): Promise<boolean> => {
    const binding = bindingFor(runtime.config, summary, operation);
    return binding !== undefined && (await runtime.directory.find(binding, summary.tenant))?.id === id;
  };
  let run = await runtime.runs.get(summary);
  let retried = 0;
  for (const { operation, endedAt } of run?.stages.filter(hasEnded).filter(hasFailed) ?? []) {
    if (!run || endedAt < since || !(await goesThere(operation))) continue;
    const update = await updateRun(runtime, run, (current, actor) => retry(current, operation, actor));
    retried += Number(update.status === 'written');
    run = update.run;
  }
  return retried;
}
