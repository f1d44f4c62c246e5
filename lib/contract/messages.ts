import { InputError } from './errors.ts';
import { isRunId, type Tenant, tenantOf } from './identities.ts';
import { isObject, isUnset, type Json, type JsonObject, member, parseJson } from './json.ts';
import { LIMITS } from './limits.ts';
import { quote } from './text.ts';

/** Stagewire's own additions to a WorkflowRun travel in one member, `stagewire`, which Hub's workers ignore. */
export const MESSAGE_FORMAT = 1;

export interface RunAddress {
  readonly tenant: Tenant;
  readonly runId: string;
}

/** Asks the engine to look at a run. It says nothing that the stored run does not. */
export interface Wake extends RunAddress {
  readonly kind: 'wake';
  /** The sender committed dispatches that it cannot send itself. */
  readonly resend?: boolean;
  /** The item as the sender left it. It saves a read; the engine's conditional write proves it current. */
  readonly snapshot?: unknown;
}

/** A WorkflowRun that names a stage: a dispatch on a stage queue, or that stage's reply on the workflows queue. */
export interface StageMessage extends RunAddress {
  readonly kind: 'stage';
  readonly operation: string;
  /** Counts manual retries, from 1. A worker that drops unknown fields does not echo it. */
  readonly round?: number;
  readonly result?: Json;
  readonly payload?: Json;
  readonly failure?: string;
  /** Set on a dispatch that comes out of a destination's backlog. */
  readonly release?: Release;
}

export interface Release {
  /** How many attempts the stage had when it was held. With more by now, this message is stale. */
  readonly attempts: number;
  /** It is to find out whether a destination that is down has come back. */
  readonly probe?: boolean;
}

/** Asks the engine to take the next step in emptying a destination's backlog. */
export interface Drain {
  readonly kind: 'drain';
  readonly destination: string;
  /** It counts only while the destination's state names the same. The sweeper's has none. */
  readonly step?: string;
  /** The last row that the step before released. */
  readonly after?: string;
}

/** A hand-off is left for `parseHandOff`, so that only the engine loads its schema. */
export type Message = { readonly kind: 'handOff'; readonly body: JsonObject } | Wake | StageMessage | Drain;

/** A reply echoes earlier results, which sit a few levels deeper than they did in their callback. */
const ENVELOPE_LEVELS = 4;

export function parseMessage(text: string): Message {
  const body = parseJson(text, 'the message', LIMITS.nesting + ENVELOPE_LEVELS);
  if (!isObject(body)) throw new InputError('invalid_message', 'the message must be a JSON object');
  const { operation, stagewire } = body;
  const format = member(stagewire, 'format');
  if (typeof format === 'number' && format > MESSAGE_FORMAT) {
    throw new InputError('invalid_message', `the message has format ${format}, which needs a newer Stagewire`);
  }
  if (member(stagewire, 'wake') === true) {
    const [resend, snapshot] = [member(stagewire, 'resend') === true, member(stagewire, 'snapshot')];
    return { kind: 'wake', ...addressOf(body), resend, snapshot };
  }
  const drain = member(stagewire, 'drain');
  if (isObject(drain)) {
    const [step, after] = [drain.step, drain.after].map((value) => (typeof value === 'string' ? value : undefined));
    return { kind: 'drain', destination: String(drain.destination), step, after };
  }
  if (operation === 'event' || (isUnset(operation) && isUnset(body.runId))) return { kind: 'handOff', body };
  if (typeof operation !== 'string' || !operation) {
    throw new InputError('invalid_message', 'operation is missing; it is "event" or the name of the answering stage');
  }
  const [round, result] = [member(stagewire, 'round'), member(body.results, operation)];
  const reason = member(body.failure, 'reason');
  return {
    kind: 'stage',
    ...addressOf(body),
    operation,
    round: typeof round === 'number' ? round : undefined,
    result: isUnset(result) ? undefined : result,
    payload: isUnset(body.payload) || member(body.payload, 'blocks') === null ? undefined : body.payload,
    failure: typeof reason === 'string' && reason ? reason : undefined,
    release: releaseOf(member(stagewire, 'release')),
  };
}

function releaseOf(value: Json | undefined): Release | undefined {
  return isObject(value) ? { attempts: Number(value.attempts), probe: value.probe === true } : undefined;
}

function addressOf({ runId, user, operation }: JsonObject): RunAddress {
  if (typeof runId !== 'string' || !isRunId(runId)) {
    throw new InputError(
      'invalid_message',
      `operation ${quote(typeof operation === 'string' ? operation : '')} needs the runId of its dispatch; a hand-off has the operation "event"`,
    );
  }
  const [organisationId, projectId] = ['organisationId', 'projectId'].map((key) => {
    const id = member(user, key);
    return typeof id === 'string' && !isUnset(id) && Buffer.byteLength(id) <= LIMITS.idBytes ? id : undefined;
  });
  const tenant = tenantOf(organisationId, projectId);
  if (!tenant) throw new InputError('invalid_message', 'user.organisationId is missing; echo the user of the dispatch');
  return { runId, tenant };
}

export function wakeText({ runId, tenant, resend, snapshot }: Omit<Wake, 'kind'>): string {
  return JSON.stringify({ runId, user: tenant, stagewire: { format: MESSAGE_FORMAT, wake: true, resend, snapshot } });
}

export function drainText({ destination, step, after }: Omit<Drain, 'kind'>): string {
  return JSON.stringify({ stagewire: { format: MESSAGE_FORMAT, drain: { destination, step, after } } });
}

export function releaseText(stage: RunAddress & { operation: string; round: number }, release: Release): string {
  const { operation, runId, tenant, round } = stage;
  return JSON.stringify({ operation, runId, user: tenant, stagewire: { format: MESSAGE_FORMAT, round, release } });
}
