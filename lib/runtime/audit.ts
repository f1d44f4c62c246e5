import { Logger } from '@aws-lambda-powertools/logger';
import type { Tenant } from '../contract/identities.ts';
import { lazy } from '../store/clients.ts';

/** A change of a destination or a token. It names keys and scopes, and never holds a value. */
export interface AuditEntry extends Partial<Tenant> {
  readonly action:
    | `destination.${'created' | 'replaced' | 'patched' | 'deleted' | 'secretRotated' | 'paused' | 'resumed' | 'recovered'}`
    | `token.${'created' | 'revoked' | 'keyRotated'}`
    | 'tenant.purged';
  /** A destination's name or a token's id. */
  readonly subject?: string;
  readonly detail?: string;
}

export interface Actor {
  /** A token's id, or the AWS principal that ran a command. */
  readonly actor: string;
  readonly actorName: string;
}

// A logger of its own, so that a quieter `logLevel` does not hide these lines.
const logger = lazy(() => new Logger({ logLevel: 'INFO' }));

export function audit(actor: Actor, entry: AuditEntry): void {
  logger().info('audit', { ...entry, ...actor });
}
