import { userInfo } from 'node:os';
import { type AuditEntry, auditMessage } from '../platform/audit.ts';
import type { Connection } from './connection.ts';

/** Who runs this command. */
export function commandLineUser(): string {
  try {
    return `command line (${userInfo().username})`;
  } catch {
    // A container's user may have no name.
    return 'command line';
  }
}

/** Has the engine log a change that a command made in the stores. A stopped stack logs it when it next runs. */
export async function auditCommand({ outputs, queues }: Connection, entry: AuditEntry): Promise<void> {
  // The engine of release 0.1, which has no such output, would take the message for a bad hand-off.
  if (!outputs.DestinationKeysSecret) return;
  await queues.send(queues.workflows, { body: auditMessage(commandLineUser(), entry), group: 'audit' });
}
