import type { DatabaseSync } from 'node:sqlite';
import { lazy } from '../platform/clients.ts';
import { receiveAsSqs } from './fifo-receive.ts';
import { wakePollsInTurn } from './long-polls.ts';

// Where fauxqs 2.8.0 does not do what SQS does. They reach into its modules, so its version is pinned.

function internal(path: string): string {
  return new URL(path, import.meta.resolve('fauxqs')).href;
}

export const fixFauxqs = lazy(async (): Promise<void> => {
  // SQS takes characters beyond U+FFFF, such as emoji.
  const { INVALID_MESSAGE_BODY_CHAR } = await import(internal('sqs/sqsTypes.js'));
  INVALID_MESSAGE_BODY_CHAR.test = (text: string) => /[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u.test(text);

  // With a data directory, a visibility timeout of 0 breaks a NOT NULL constraint, and leaves the group locked.
  const { PersistenceManager } = await import(internal('persistence.js'));
  PersistenceManager.prototype.updateMessageReady = function (this: { db: DatabaseSync }, messageId: string): void {
    this.db
      .prepare('UPDATE sqs_messages SET receipt_handle = NULL, visibility_deadline = NULL WHERE message_id = ?')
      .run(messageId);
  };

  const { SqsQueue } = await import(internal('sqs/sqsStore.js'));
  receiveAsSqs(SqsQueue.prototype);
  wakePollsInTurn(SqsQueue.prototype);
});
