import { messageOf } from '../contract/errors.ts';
import { printable } from '../contract/text.ts';
import { auditCommand } from '../operator/audit.ts';
import type { Connection } from '../operator/connection.ts';
import type { AuditEntry } from '../platform/audit.ts';
import { note } from './output.ts';

/** The change has been made, and its result must still be shown, so a failure here is only a warning. */
export function noteInLog(stack: Connection, entry: AuditEntry): Promise<void> {
  return auditCommand(stack, entry).catch((error: unknown) =>
    note(`warning: the audit line could not be sent: ${printable(messageOf(error))}`),
  );
}
