import { type AuditEntry, audit } from '../platform/audit.ts';
import type { Caller } from './auth.ts';

export function auditCall({ token }: Caller, entry: AuditEntry): void {
  audit({ actor: token.id, actorName: token.name }, entry);
}
