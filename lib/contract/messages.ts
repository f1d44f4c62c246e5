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
  /** On a handler's reply: the size of each artifact that it has stored, by name. */
  readonly artifacts?: Json;
}

/** Asks for a share's pump. */
export interface PumpWake {
  readonly kind: 'pump';
  readonly share: string;
}

/** Says that a destination has a backlog from version 0.2.0, which no pump knows yet. */
export interface Drain {
  readonly kind: 'drain';
  readonly destination: string;
}

/** A hand-off is left for `parseHandOff`, so that only the engine loads its schema. */
export type Message = { readonly kind: 'handOff'; readonly body: JsonObject } | Wake | StageMessage | PumpWake | Drain;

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
  const [share, destination] = [member(stagewire, 'pump'), member(member(stagewire, 'drain'), 'destination')];
  if (typeof share === 'string') return { kind: 'pump', share };
  if (typeof destination === 'string') return { kind: 'drain', destination };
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
    artifacts: member(stagewire, 'artifacts'),
    failure: typeof reason === 'string' && reason ? reason : undefined,
  };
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

export function pumpText(share: string): string {
  return JSON.stringify({ stagewire: { format: MESSAGE_FORMAT, pump: share } });
}

export function drainText(destination: string): string {
  return JSON.stringify({ stagewire: { format: MESSAGE_FORMAT, drain: { destination } } });
}
