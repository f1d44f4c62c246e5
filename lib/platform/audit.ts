import { Logger } from '@aws-lambda-powertools/logger';
import type { Tenant } from '../contract/identities.ts';
import { member, parseJson } from '../contract/json.ts';
import { MESSAGE_FORMAT } from '../contract/messages.ts';
import { lazy } from './clients.ts';

/** A change, or the handing out of a video. It names keys and scopes, and never holds a value. */
export interface AuditEntry extends Partial<Tenant> {
  readonly action:
    | `destination.${'created' | 'replaced' | 'patched' | 'deleted' | 'secretRotated' | 'paused' | 'resumed' | 'recovered'}`
    | `token.${'created' | 'revoked' | 'keyRotated'}`
    | `device.${'set' | 'deleted'}`
    | `workflow.${'created' | 'replaced' | 'deleted'}`
    | `run.${'retried' | 'cancelled' | 'replayed'}`
    | `media.${'urlSigned' | 'erased' | 'markersDeleted' | 'retentionApplied'}`
    | `secret.${'set' | 'removed'}`
    | 'destination.keyRotated'
    | 'replay.discarded'
    | `tenant.${'purged' | 'limitsSet'}`;
  /** What it was done to: a name, an id or a recording's key. */
  readonly subject?: string;
  readonly detail?: string;
}

export interface Actor {
  /** A token's id, or `command line`. */
  readonly actor: string;
  readonly actorName: string;
}

// A logger of its own, so that a quieter `logLevel` does not hide these lines.
const logger = lazy(() => new Logger({ logLevel: 'INFO' }));

export function audit(actor: Actor, entry: AuditEntry): void {
  logger().info('audit', { ...entry, ...actor });
}

// A command cannot write to the functions' log, so it sends its entry to the engine.

const MESSAGE_START = '{"stagewire":{"audit":';

export function auditMessage(actorName: string, entry: AuditEntry): string {
  return JSON.stringify({ stagewire: { audit: { ...entry, actorName }, format: MESSAGE_FORMAT } });
}

/** Logs a command's entry. False for any other message. */
export function auditIfAsked({ body, sentAt }: { body: string; sentAt: number }): boolean {
  if (!body.startsWith(MESSAGE_START)) return false;
  const entry = member(member(parseJson(body, 'the message', 3), 'stagewire'), 'audit');
  const fields = ['action', 'organisationId', 'projectId', 'subject', 'detail', 'actorName'].map((key) => [
    key,
    member(entry, key),
  ]);
  logger().info('audit', { ...Object.fromEntries(fields), actor: 'command line', at: new Date(sentAt).toISOString() });
  return true;
}
