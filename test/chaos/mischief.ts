import { randomUUID } from 'node:crypto';
import { openSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { localAws } from '../../lib/local/identity.ts';
import { seeded } from '../support/random.ts';
import { REFUSAL } from '../support/refusal.ts';
import { messagesIn } from '../support/sent.ts';
import { evidenceOf } from './checker.ts';
import { shortVisibility, withInput } from './world.ts';

const FAILING = 0.05;
const DUPLICATED = 0.05;
const REORDERED = 0.05;

/** Runs inside the stack's process. The journal is written before each answer, so it survives a SIGKILL. */
export function install({ cloud: { endpoint } }, live, { seed, life, journal, likeAws }) {
  const random = seeded(seed, life);
  const sqs = new SQSClient(localAws(endpoint.url, 'mischief'));
  const file = openSync(journal, 'a');
  const note = (entry) => writeSync(file, `${JSON.stringify(entry)}\n`);
  // With AWS's instances, a batch may also have to wait for a cold start.
  const hiddenBriefly = (call) => shortVisibility(call, likeAws ? 45 : 15);
  const functionIds = live.then(({ deployment }) => new Set(deployment.functions.map(({ id }) => id)));

  endpoint.observe((call, status) => {
    if (call.caller !== 'mischief') for (const entry of evidenceOf(call, status)) note(entry);
  });

  endpoint.intercept(async (call) => {
    if (['lambda', 'local', 'mischief'].includes(call.caller)) return hiddenBriefly(call);
    if (!(await functionIds).has(call.caller)) return undefined;
    if (random() < FAILING) {
      note(['fault']);
      return random() < 0.5 ? REFUSAL : { ...hiddenBriefly(call), loseAnswer() {} };
    }
    // In a group of its own and under a fresh id, a message gets neither FIFO's order nor its deduplication.
    const messages = messagesIn(call);
    for (const message of messages.filter(() => random() < DUPLICATED)) {
      note(['duplicate']);
      const copy = new SendMessageCommand({
        ...message,
        MessageGroupId: randomUUID(),
        MessageDeduplicationId: message.MessageDeduplicationId && randomUUID(),
      });
      sleep(random() * 500).then(() => sqs.send(copy));
    }
    if (messages.length === 0 || random() >= REORDERED) return hiddenBriefly(call);
    for (const _message of messages) note(['reorder']);
    await sleep(random() * 300);
    const regrouped = (message) => ({ ...message, MessageGroupId: randomUUID() });
    const { Entries } = call.input;
    return withInput(call, Entries ? { Entries: Entries.map(regrouped) } : regrouped(call.input));
  });
}
