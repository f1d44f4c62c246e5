import { DeadLetter, Refusal } from '../contract/errors.ts';
import { type HandOff, parseHandOff } from '../contract/hand-off.ts';
import { sameTenant } from '../contract/identities.ts';
import { parseMessage, type Wake } from '../contract/messages.ts';
import { takeOverDrain } from '../delivery/old-drains.ts';
import type { Received } from '../platform/batch.ts';
import type { Item } from '../platform/table.ts';
import { fromItem } from '../runs/item.ts';
import { owesEffects, type Run } from '../workflow/run.ts';
import { advance } from './advance.ts';
import type { EngineBackend } from './backend.ts';
import { openRuns } from './open.ts';
import { handleReply } from './reply.ts';

/** Handles a hand-off, an internal stage's reply or a wake, from the workflows queue or from that of open runs. */
export async function handleWorkflowMessage(runtime: EngineBackend, received: Received): Promise<number | undefined> {
  const message = parseMessage(received.body);
  if (message.kind === 'pump') throw new DeadLetter('invalid_message', "this belongs on the pumps' queue");
  // A message comes back when its last handler died, perhaps between a commit and its send.
  const resend = received.receives > 1;
  if (message.kind === 'handOff')
    await handleHandOff(runtime, parseHandOff(received.body, { parsed: message.body }), received, resend);
  else if (message.kind === 'stage') await handleReply(runtime, message, resend);
  else if (message.kind === 'drain') await takeOverDrain(runtime, message.destination);
  else await handleWake(runtime, message, resend);
  return undefined;
}

export async function handleHandOff(
  runtime: EngineBackend,
  handOff: HandOff,
  { id, sentAt }: Received,
  resend: boolean,
): Promise<void> {
  const arrival = { launch: `message:${id}`, sentAt, now: Date.now() };
  try {
    await openRuns(runtime, handOff, arrival, (run, { nonce }) => advance(runtime, run, { nonce, resend }));
  } catch (error) {
    if (!(error instanceof Refusal) || error.code !== 'quota_exceeded') throw error;
    runtime.log.info('hand-off refused', { key: handOff.key, ...handOff.tenant, reason: error.message });
    await runtime.usage.refuse(handOff.tenant, arrival.now);
  }
}

async function handleWake(runtime: EngineBackend, wake: Wake, redelivered: boolean): Promise<void> {
  const snapshot = redelivered ? undefined : snapshotOf(wake);
  const run = snapshot ?? (await runtime.runs.get(wake));
  if (run) await advance(runtime, run, { resend: redelivered || wake.resend, unverified: snapshot !== undefined });
}

function snapshotOf({ snapshot, runId, tenant }: Wake): Run | undefined {
  if (!snapshot) return undefined;
  const run = fromItem(snapshot as Item);
  // Effects are carried out before the write that would verify the snapshot, so they come from the table only.
  const owes = run.events || run.stages.some(owesEffects);
  return run.runId === runId && sameTenant(run.tenant, tenant) && !owes ? run : undefined;
}
