import { type HandOff, parseHandOff } from '../contract/hand-off.ts';
import { sameTenant } from '../contract/identities.ts';
import { parseMessage, type Wake } from '../contract/messages.ts';
import { drainBacklog } from '../functions/engine/drain.ts';
import type { Runtime } from '../functions/runtime.ts';
import type { Received } from '../platform/batch.ts';
import type { Item } from '../platform/table.ts';
import { fromItem } from '../runs/item.ts';
import { owesEffects, type Run } from '../workflow/run.ts';
import { advance } from './advance.ts';
import { openRuns } from './open.ts';
import { handleReply } from './reply.ts';

/** Handles one message of the workflows queue: a hand-off, an internal stage's reply, a wake or a drain. */
export async function handleWorkflowMessage(runtime: Runtime, received: Received): Promise<number | undefined> {
  const message = parseMessage(received.body);
  if (message.kind === 'drain') return drainBacklog(runtime, message);
  // A message comes back when its last handler died, perhaps between a commit and its send.
  const resend = received.receives > 1;
  if (message.kind === 'handOff')
    await handleHandOff(runtime, parseHandOff(received.body, { parsed: message.body }), received, resend);
  else if (message.kind === 'stage') await handleReply(runtime, message, resend);
  else await handleWake(runtime, message, resend);
  return undefined;
}

export async function handleHandOff(
  runtime: Runtime,
  handOff: HandOff,
  { id, sentAt }: Received,
  resend: boolean,
): Promise<void> {
  const arrival = { launch: `message:${id}`, sentAt, now: Date.now() };
  await openRuns(runtime, handOff, arrival, (run, { nonce }) => advance(runtime, run, { nonce, resend }));
}

async function handleWake(runtime: Runtime, wake: Wake, redelivered: boolean): Promise<void> {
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
