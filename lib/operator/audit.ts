import { type AuditEntry, auditMessage } from '../platform/audit.ts';
import type { Connection } from './connection.ts';

/** Has the engine log a change that a command made in the stores. A stopped stack logs it when it next runs. */
export async function auditCommand({ queues, user }: Connection, entry: AuditEntry): Promise<void> {
  await queues.send(queues.runs, { body: auditMessage(await user(), entry), group: 'audit' });
}
