import type { EventType, FailedStage, RunEnding } from '../contract/events.ts';
import type { Device } from '../contract/hand-off.ts';
import type { Tenant } from '../contract/identities.ts';
import type { Workflow } from './definition.ts';

/** JSON text: the text itself while it is small, else the object that holds it. */
export type Document = string | { readonly key: string; readonly bytes: number };

export const RUN_STATES = ['running', 'completed', 'failed', 'noResult', 'cancelled'] as const;
export const STAGE_STATES = [
  'waiting',
  'dispatched',
  'resolved',
  'failed',
  'timedOut',
  'cancelled',
  'skipped',
] as const;
export type RunState = (typeof RUN_STATES)[number];

export const ORIGINS = ['automatic', 'manual', 'replay'] as const;
export type Origin = (typeof ORIGINS)[number];

export interface Replay {
  /** Its blocks replace only those of the same label. */
  readonly label: string;
  /** The forwarded operations that it delivers. It skips the others. */
  readonly deliver: readonly string[];
}

/** What is fixed when a run opens. Times are Unix milliseconds, except `recordingTimestamp`. */
export interface RunHead {
  readonly runId: string;
  readonly tenant: Tenant;
  readonly workflow: Pick<Workflow, 'id' | 'name' | 'version' | 'owner'>;
  readonly origin: Origin;
  readonly replay?: Replay;
  readonly sourceRef?: string;
  readonly key: string;
  readonly recordingTimestamp: number;
  readonly traceId: string;
  readonly device: Device;
  readonly startedAt: number;
  /** How long its hand-off was queued. Missing for one that came through the API. */
  readonly queuedMs?: number;
  readonly retentionMs: number;
}

export interface Run extends RunHead {
  readonly inputs: Document;
  /** The results that the hand-off brought. */
  readonly givenResults?: Document;
  /** The `Plan` that the run opened with. */
  readonly plan: Document;
  /** Counts the writes that changed a stage. */
  readonly revision: number;
  readonly state: RunState;
  readonly endedAt?: number;
  /** The nonce of the request that ended it. */
  readonly endedBy?: string;
  /** It has expired and its objects are being deleted, so nothing may reopen it. */
  readonly deleting?: true;
  /** When the sweeper will wake the engine for this run, as last stored. */
  readonly dueAt?: number;
  readonly stages: readonly Stage[];
  /** Each forwarded stage's list of `Attempt`, at the stage's index. */
  readonly attempts: readonly (Document | undefined)[];
  /** At the stage's index. */
  readonly leases: readonly (Lease | undefined)[];
  /** What it has caused and the engine is yet to tell others. Missing when there is nothing. */
  readonly events?: readonly (OwedEvent | OwedSetback)[];
}

/** It holds its own copy of what happened, which a manual retry may undo before the event has gone. */
export interface OwedEvent {
  /** Unique within the run: `e<stage>r<round>` for a failure, and `er<revision>` for an ending. */
  readonly name: string;
  readonly type: EventType;
  readonly at: number;
  readonly data: RunEnding | FailedStage;
}

/** A stage has had a setback, or got over one, and its destination's record does not say so yet. */
export interface OwedSetback {
  /** `f<stage>`. */
  readonly name: string;
  readonly type: 'setback';
  readonly at: number;
}

/** What is known of the worker that has a stage's invocation. */
export interface Lease {
  readonly round: number;
  /** When its silence becomes a failed attempt. Missing where the destination has no `heartbeatTimeout`. */
  readonly until?: number;
  readonly heartbeat?: { readonly at: number; readonly progress?: number; readonly message?: string };
}

/** Who answers for a stage. `unbound` is a forwarded stage for whose tenant no binding existed. */
export type Mode = 'internal' | 'callback' | 'delivered' | 'unbound';

/** Where a dispatch goes. */
export interface Target {
  readonly mode: Mode;
  /** The id of its destination, where its operation has lanes. */
  readonly destination?: string;
  /** The lane that its message takes. A repair must take the same, because SQS deduplicates by group. */
  readonly lane?: number;
}

export interface Dispatch extends Target {
  /** 1, and one more for each manual retry. */
  readonly round: number;
  readonly at: number;
  readonly timeoutMs: number;
  /** The stage sees the results that were routed by this revision, on every attempt. */
  readonly revision: number;
  /** The nonce of the request that committed it. */
  readonly by: string;
  /** Its message is known to exist. Until then a repair may send it, under the same deduplication id. */
  readonly sent?: true;
  /** Its worker fell silent, and this request owes it a new message. */
  readonly again?: { readonly count: number; readonly at: number; readonly by: string };
  /** Set at half its timeout: since when its worker had been silent then, or 0 if it was not. */
  readonly silentSince?: number;
  /** The operations whose failure this stage takes up. */
  readonly covers?: readonly string[];
}

interface StageBase {
  readonly operation: string;
  /** Why it fired, was skipped or failed. */
  readonly reason?: string;
  /** It has a row in a destination's backlog. On an ended stage, that row is still to be deleted. */
  readonly held?: Hold;
  readonly turn?: Turn;
}

/** A sequential stage's place in its camera's line. An ended stage gives it up before it counts as routed. */
export interface Turn {
  /** When it joined the line. */
  readonly since: number;
  /** The id of the run whose result it gets as `previous`. */
  readonly previous?: string;
}

/** What stands between a stage whose needs hold and its dispatch: a cooldown, its camera's line, or both. */
export interface Gate {
  /** As it would have been without the gate. Its deadline ends the wait. */
  readonly dispatch: Dispatch;
  readonly cooldownMs?: number;
  /** When the engine last found that it had to wait. */
  readonly checkedAt?: number;
}

export const HOLD_CAUSES = ['down', 'paused', 'rateLimit', 'slowed', 'backOff', 'turn', 'pull'] as const;
export type HoldCause = (typeof HOLD_CAUSES)[number];

export interface Hold {
  readonly since: number;
  readonly destination: { readonly id: string; readonly name: string };
  readonly attemptsLeft: number;
  /** The key of its row. */
  readonly row: string;
}

export interface IdleStage extends StageBase {
  readonly state: 'waiting' | 'skipped';
  readonly tested?: Tested;
  /** It had been skipped, and someone has asked for its needs to be tested again. */
  readonly retriedAt?: number;
  readonly gate?: Gate;
}

export type GatedStage = IdleStage & { readonly gate: Gate };

/** What a waiting stage's conditions found in large documents, so that each of those is parsed once. */
export interface Tested {
  /** One character for each need: `1` holds, `0` does not, and `-` is not known. */
  readonly holds: string;
  /** By the need's index: as many as the stage's reason has room for. */
  readonly reasons: Readonly<Record<number, string>>;
}

export interface OpenStage extends StageBase {
  readonly state: 'dispatched';
  readonly dispatch: Dispatch;
}

export interface Resolved {
  readonly state: 'resolved';
  readonly result: Document;
  /** Equal for equal outputs. */
  readonly digest: string;
  /** The result mirrors blocks, which are upserted before it is routed. */
  readonly blocks?: true;
}

export interface Failure {
  readonly state: 'failed' | 'timedOut' | 'cancelled';
  readonly reason: string;
}

export type Outcome = Resolved | Failure;

export type EndedStage = StageBase &
  Outcome & {
    readonly dispatch: Dispatch;
    readonly endedAt: number;
    /** The nonce of the request that won. */
    readonly by: string;
    /** The revision that acted on this outcome; missing until one has. */
    readonly routed?: number;
  };

export type Stage = IdleStage | OpenStage | EndedStage;

export interface Attempt {
  readonly round: number;
  readonly at: number;
  readonly durationMs: number;
  /** `retrying` is followed by another attempt at `retryAt`; `failed` fails the stage. */
  readonly outcome: 'delivered' | 'retrying' | 'failed';
  readonly status?: number;
  readonly error?: string;
  readonly retryAt?: number;
  /** A probe or a 429, which spends no retry and is on record only to be seen. */
  readonly free?: true;
}

/** Who acts on a run, and when. */
export interface Actor {
  readonly now: number;
  readonly nonce: string;
}

/** When its hand-off was sent. An erasure takes the runs that were handed off before it, however late they opened. */
export function handedOffAt({ startedAt, queuedMs = 0 }: Pick<RunHead, 'startedAt' | 'queuedMs'>): number {
  return startedAt - queuedMs;
}

export function isOpen(stage: Stage): stage is OpenStage {
  return stage.state === 'dispatched';
}

export function isGated(stage: Stage): stage is GatedStage {
  return stage.state === 'waiting' && stage.gate !== undefined;
}

/** Whether its needs have held, and it is yet to have an outcome. */
export function isUnderWay(stage: Stage): boolean {
  return isOpen(stage) || isGated(stage);
}

/** A gated stage as the open one that it would have been, which is how it gets an outcome. */
export function asOpen({ operation, reason, turn, gate }: GatedStage): OpenStage {
  return { operation, state: 'dispatched', reason, turn, dispatch: gate.dispatch };
}

export function hasEnded(stage: Stage): stage is EndedStage {
  return 'endedAt' in stage;
}

export function hasFailed(stage: Stage): boolean {
  return stage.state === 'failed' || stage.state === 'timedOut';
}

export function awaitsRouting(stage: Stage): stage is EndedStage {
  return hasEnded(stage) && stage.routed === undefined;
}

export function holdsUnstoredBlocks(stage: Stage): stage is EndedStage & Resolved {
  return awaitsRouting(stage) && stage.state === 'resolved' && stage.blocks === true;
}

/** Whether the engine has to write to another store before this stage's outcome counts as routed. */
export function owesEffects(stage: Stage): boolean {
  return holdsUnstoredBlocks(stage) || (awaitsRouting(stage) && (stage.held ?? stage.turn) !== undefined);
}

/** When a dispatch last came to need a message, and by whose request. */
export function sendingOf(dispatch: Dispatch): { readonly at: number; readonly by: string } {
  return dispatch.again ?? dispatch;
}

/** How many of a dispatch's workers have fallen silent. It names the one that has it now. */
export function silencesOf({ again }: Dispatch): number {
  return again?.count ?? 0;
}

/** The lease of the stage's latest dispatch. */
export function leaseOf(run: Run, stage: Stage): Lease | undefined {
  const lease = run.leases[run.stages.findIndex(({ operation }) => operation === stage.operation)];
  return 'dispatch' in stage && lease?.round === stage.dispatch.round ? lease : undefined;
}

export function stageOf(run: Run, operation: string): Stage | undefined {
  return run.stages.find((stage) => stage.operation === operation);
}

export function deadlineOf({ at, timeoutMs }: Dispatch): number {
  return at + timeoutMs;
}

/** A run that owes events is kept until they have gone. */
export function expiryOf(run: Pick<Run, 'endedAt' | 'retentionMs' | 'events'>): number | undefined {
  return run.endedAt === undefined || run.events ? undefined : run.endedAt + run.retentionMs;
}

export function hasExpired(run: Run, now: number): boolean {
  return run.deleting === true || (expiryOf(run) ?? Number.POSITIVE_INFINITY) <= now;
}

export function sizeOf(document: Document): number {
  return typeof document === 'string' ? Buffer.byteLength(document) : document.bytes;
}

/** The stages' results by operation: all of them, or those that one dispatch sees. */
export function resultsOf(run: Run, seenBy?: Dispatch): Map<string, Document> {
  const results = new Map<string, Document>();
  for (const stage of run.stages) {
    if (stage.state !== 'resolved') continue;
    const seen = !seenBy || (stage.routed !== undefined && stage.routed <= seenBy.revision);
    if (seen) results.set(stage.operation, stage.result);
  }
  return results;
}
