import { bindingFor } from '../config/bindings.ts';
import type { RuntimeConfig } from '../config/config.ts';
import type { Device } from '../contract/hand-off.ts';
import { executionIdOf, type Tenant } from '../contract/identities.ts';
import { membersOf, objectText } from '../contract/json.ts';
import { responseCost } from '../contract/limits.ts';
import { fileDestinationId } from '../destinations/directory.ts';
import { storedDestinationId } from '../destinations/store.ts';
import { ownersFor } from '../destinations/stored.ts';
import type { Need } from '../workflow/definition.ts';
import { whyGated } from '../workflow/gates.ts';
import type { Plan } from '../workflow/routing.ts';
import { ALWAYS_FIRES } from '../workflow/routing.ts';
import {
  type Attempt,
  type Document,
  deadlineOf,
  type GatedStage,
  type HoldCause,
  hasEnded,
  hasFailed,
  holdsUnstoredBlocks,
  isGated,
  isOpen,
  leaseOf,
  type Mode,
  type OpenStage,
  type Origin,
  type Run,
  type RunState,
  resultsOf,
  type Stage,
  sizeOf,
} from '../workflow/run.ts';
import { failuresIn, readAttempts } from './attempts.ts';
import { resultsText } from './data.ts';
import type { Documents } from './documents.ts';
import type { RunSummary } from './item.ts';
import { planOf } from './plans.ts';

// A run as the API and the command line show it. Times are ISO 8601; `recordingTimestamp` is Unix seconds.

export interface SummaryView {
  runId: string;
  workflow: Run['workflow'];
  tenant: Tenant;
  state: RunState;
  origin: Origin;
  /** A replay's label. */
  replay?: string;
  sourceRef?: string;
  key: string;
  recordingTimestamp: number;
  device: Device;
  traceId: string;
  startedAt: string;
  endedAt?: string;
}

export interface AttemptView extends Omit<Attempt, 'at' | 'retryAt'> {
  at: string;
  retryAt?: string;
}

export interface StageView {
  operation: string;
  state: Stage['state'];
  executionId: string;
  reason?: string;
  needs: readonly Need[];
  needsMode: 'any' | 'all';
  mode?: Mode;
  round?: number;
  dispatchedAt?: string;
  deadline?: string;
  endedAt?: string;
  attempts: AttemptView[];
  /** The name of an open stage's destination, and how many attempts it may still have. */
  destination?: string;
  attemptsLeft?: number;
  /** Why it waits in its destination's backlog. */
  held?: {
    cause: HoldCause;
    since: string;
    destinationId: string;
    of: 'project' | 'organisation' | 'file';
    lastError?: string;
  };
  heartbeat?: { at: string; progress?: number; message?: string };
  /** When its worker's silence becomes a failed attempt. */
  leaseUntil?: string;
  /** The run whose result a sequential stage got as `previous`. */
  previousRunId?: string;
  /** The stages that fired on its failure. */
  takenUpBy?: string[];
  /** Its result is accepted, and its blocks may not all be stored yet. */
  storingBlocks?: true;
}

export interface RunView extends SummaryView {
  inputs: Record<string, unknown>;
  results: Record<string, unknown>;
  /** Operations whose results did not fit in this answer. */
  omittedResults?: string[];
  stages: StageView[];
}

/** Why a stage is held, and what a destination that is down answered last. */
export interface HoldUp {
  readonly cause: HoldCause;
  readonly error?: string;
}

/** What a view shows besides the run's own item. */
export interface Sight {
  readonly config?: RuntimeConfig;
  /** Why each held stage waits, by its operation. */
  readonly causes: ReadonlyMap<string, HoldUp>;
}

function iso(time: number): string {
  return new Date(time).toISOString();
}

export function summaryView(run: RunSummary): SummaryView {
  const { runId, workflow, tenant, state, origin, sourceRef, key, recordingTimestamp, device, traceId } = run;
  const times = { startedAt: iso(run.startedAt), endedAt: run.endedAt === undefined ? undefined : iso(run.endedAt) };
  const replay = run.replay?.label;
  return {
    runId,
    workflow,
    tenant,
    state,
    origin,
    replay,
    sourceRef,
    key,
    recordingTimestamp,
    device,
    traceId,
    ...times,
  };
}

async function stageView(
  documents: Documents,
  run: Run,
  stage: Stage,
  planned: Plan['stages'][number] | undefined,
  sight: Sight,
): Promise<StageView> {
  const { operation, state, reason = 'dispatch' in stage ? ALWAYS_FIRES : undefined } = stage;
  const attempts = await readAttempts(documents, run, operation);
  const { heartbeat, until } = leaseOf(run, stage) ?? {};
  return {
    ...{ operation, state, executionId: executionIdOf(run, operation), reason },
    ...{ needs: planned?.needs ?? [], needsMode: planned?.needsMode ?? 'any' },
    ...('dispatch' in stage && {
      mode: stage.dispatch.mode,
      round: stage.dispatch.round,
      dispatchedAt: iso(stage.dispatch.at),
      deadline: iso(deadlineOf(stage.dispatch)),
    }),
    ...(isGated(stage) && gateView(run, stage)),
    previousRunId: stage.turn?.previous,
    endedAt: hasEnded(stage) ? iso(stage.endedAt) : undefined,
    attempts: attempts.filter(({ free }) => !free).map(attemptView),
    heartbeat: heartbeat && { ...heartbeat, at: iso(heartbeat.at) },
    takenUpBy: takersOf(run, stage),
    storingBlocks: holdsUnstoredBlocks(stage) || undefined,
    ...(isOpen(stage) && {
      leaseUntil: until === undefined ? undefined : iso(until),
      ...deliveryView(run, stage, attempts, sight),
    }),
  };
}

export function attemptView({ at, retryAt, ...rest }: Attempt): AttemptView {
  return { at: iso(at), ...rest, retryAt: retryAt === undefined ? undefined : iso(retryAt) };
}

function gateView(run: Run, { gate }: GatedStage): Pick<StageView, 'reason' | 'deadline'> {
  const reason =
    gate.checkedAt === undefined ? "its needs hold, and its device's other clips are being looked at" : whyGated(run);
  return { reason, deadline: iso(deadlineOf(gate.dispatch)) };
}

function takersOf({ stages }: Run, stage: Stage): string[] | undefined {
  const takers = stages.filter((other) => 'dispatch' in other && other.dispatch.covers?.includes(stage.operation));
  return hasFailed(stage) && takers.length > 0 ? takers.map(({ operation }) => operation) : undefined;
}

/** Without a configuration, as on the command line, only a held stage knows its destination. */
function deliveryView(
  run: Run,
  { operation, dispatch, held }: OpenStage,
  attempts: readonly Attempt[],
  { config, causes }: Sight,
): Pick<StageView, 'destination' | 'attemptsLeft' | 'held'> {
  if (held) {
    const { since, destination, attemptsLeft } = held;
    const { cause = 'turn', error } = causes.get(operation) ?? {};
    const owner = ownersFor(run.tenant).findIndex(
      (tenant) => storedDestinationId({ tenant, operation }) === destination.id,
    );
    const of = (['project', 'organisation'] as const)[owner] ?? 'file';
    const lastError = error ?? attempts.findLast(({ round }) => round === dispatch.round)?.error;
    return {
      destination: destination.name,
      attemptsLeft,
      held: { cause, since: iso(since), destinationId: destination.id, of, lastError },
    };
  }
  const binding = config && bindingFor(config, run, operation);
  if (!binding) return {};
  const id = binding.destination && fileDestinationId(binding.destination);
  const made = attempts.filter(({ round, free }) => round === dispatch.round && !free);
  const spent = failuresIn(made) + Number(made.at(-1)?.outcome === 'delivered');
  return {
    destination: config.listings.find((listing) => listing.id === id)?.name ?? operation,
    attemptsLeft: Math.max(0, binding.maxRetries + 1 - spent),
  };
}

/** A `RunView` as JSON text. Past `budget`, the largest results are left out and named. */
export async function runViewText(
  documents: Documents,
  run: Run,
  sight: Sight,
  budget = Number.POSITIVE_INFINITY,
): Promise<string> {
  const plan = await planOf(documents, run);
  const [inputs, stages] = await Promise.all([
    documents.read(run.inputs),
    Promise.all(run.stages.map((stage, index) => stageView(documents, run, stage, plan.stages[index], sight))),
  ]);
  const head = [...membersOf({ ...summaryView(run), stages }), ['inputs', inputs] as const];

  let room = budget - responseCost(objectText(head)) - 2 * sizeOf(run.givenResults ?? '');
  const results = new Map<string, Document>(resultsOf(run));
  const omitted: string[] = [];
  for (const [operation, document] of [...results].sort(([, a], [, b]) => sizeOf(a) - sizeOf(b))) {
    const text = sizeOf(document) <= room ? await documents.read(document) : undefined;
    room -= text === undefined ? 0 : responseCost(text);
    if (text !== undefined && room >= 0) results.set(operation, text);
    else if (results.delete(operation)) omitted.push(operation);
  }
  const omittedResults = membersOf({ omittedResults: omitted.length > 0 ? omitted : undefined });
  return objectText([...head, ['results', await resultsText(documents, run, results)], ...omittedResults]);
}
