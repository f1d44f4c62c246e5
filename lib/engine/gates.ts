import { findTargets } from '../delivery/targets.ts';
import { cameraOf, type Ticket, ticketOf } from '../media/cameras.ts';
import { updateRun } from '../runs/update.ts';
import { admit, endOverdueTurn, keepWaiting, skipForCooldown } from '../workflow/gates.ts';
import { isOverdue } from '../workflow/routing.ts';
import { type GatedStage, hasExpired, isGated, isUnderWay, type Run, type Stage, stageOf } from '../workflow/run.ts';
import { gateDue } from '../workflow/transitions.ts';
import type { EngineBackend } from './backend.ts';

// A camera's line says who is next, and the runs say who is done. A ticket counts only while its run's stage still
// has it, so whoever finds the turn with a stage that has ended, or is gone, may pass it on.

/** Takes the run's stages through their gates as far as they can go. What it dispatches carries `nonce`. */
export async function passGates(runtime: EngineBackend, seen: Run, nonce: string): Promise<Run> {
  let run = seen;
  for (const { operation } of seen.stages.filter((stage) => stage.turn || isGated(stage))) {
    const stage = stageOf(run, operation) as Stage;
    if (isGated(stage) && (stage.gate.checkedAt === undefined || gateDue(stage, runtime.repairAfterMs) <= Date.now())) {
      run = await passGate(runtime, run, stage, nonce);
    }
    if (stage.turn) {
      run = (await updateRun(runtime, run, (now, actor) => endOverdueTurn(now, operation, actor), nonce)).run;
    }
  }
  return run;
}

async function passGate(runtime: EngineBackend, run: Run, stage: GatedStage, nonce: string): Promise<Run> {
  const { operation, gate, turn } = stage;
  const camera = cameraOf(run, operation);
  if (gate.cooldownMs !== undefined) {
    const fired = await runtime.cameras.claimCooldown(camera, run, gate.cooldownMs);
    if (fired.runId !== run.runId) {
      return (await updateRun(runtime, run, (now) => skipForCooldown(now, stage, fired), nonce)).run;
    }
  }
  if (!turn) return (await updateRun(runtime, run, (now, actor) => admit(now, stage, {}, actor), nonce)).run;

  if (gate.checkedAt === undefined) await runtime.cameras.join(camera, ticketOf(run, turn));
  const holder = await moveLine(runtime, run, operation, { nonce });
  if (holder?.runId === run.runId) return holder;
  // After a lost race it looks again, since that write may have been to say that the turn is free.
  return (await updateRun(runtime, run, (now, actor) => (now === run ? keepWaiting(now, stage, actor) : now), nonce))
    .run;
}

/** What a sequential stage's outcome owes: its place in the line, and the next clip's dispatch. */
export async function giveUpTurn(runtime: EngineBackend, run: Run, stage: Stage): Promise<void> {
  if (!stage.turn) return;
  const ticket = ticketOf(run, stage.turn);
  await runtime.cameras.leave(cameraOf(run, stage.operation), ticket, resolvedAt(stage));
  await moveLine(runtime, run, stage.operation, { left: ticket });
}

/** Sees to it that the stage is open for one of the camera's clips, if any waits, and returns that clip's run. */
async function moveLine(
  runtime: EngineBackend,
  own: Run,
  operation: string,
  { nonce, left }: { nonce?: string; left?: Ticket },
): Promise<Run | undefined> {
  const { cameras, runs } = runtime;
  const camera = cameraOf(own, operation);
  for (let gone = left; ; gone = undefined) {
    const ticket = await cameras.holder(camera);
    if (ticket && !(ticket.runId === gone?.runId && ticket.since === gone.since)) {
      const seen = await runs.get({ tenant: own.tenant, runId: ticket.runId });
      const before = seen && stageWith(seen, operation, ticket);
      // The engine goes on with its own run only, so a write to any other must wake it.
      const isOwn = nonce !== undefined && ticket.runId === own.runId;
      const writer = isOwn ? runtime : { ...runtime, isEngine: undefined };
      const run = seen && (await useTurn(writer, seen, operation, ticket, isOwn ? nonce : undefined));
      const stage = run && stageWith(run, operation, ticket);
      // A stage that ends while it has the turn passes it on. To go on here, a burst of clips would chase the line.
      if (before && stage && isUnderWay(before)) return run;
      await cameras.leave(camera, ticket, stage && resolvedAt(stage));
    }
    if (!(await cameras.passTurn(camera, ticket))) return undefined;
  }
}

/** Dispatches the stage that has the turn, or times it out. Returns its run, unless that has gone. */
async function useTurn(
  runtime: EngineBackend,
  run: Run,
  operation: string,
  ticket: Ticket,
  nonce: string | undefined,
): Promise<Run | undefined> {
  const stage = stageWith(run, operation, ticket);
  if (!stage || !(isGated(stage) || isOverdue(stage, Date.now()))) return run;
  // Its destination may have changed while it waited.
  const found = (await findTargets(runtime, run, [operation]))(operation);
  const target = 'skip' in found ? undefined : found;
  const previous = isGated(stage) ? await findPrevious(runtime, run, operation) : undefined;
  const update = await updateRun(
    runtime,
    run,
    (now, actor) =>
      isGated(stage) ? admit(now, stage, { target, previous }, actor) : endOverdueTurn(now, operation, actor),
    nonce,
  );
  return update.status === 'gone' ? undefined : update.run;
}

/** The id of the run on the latest earlier clip that resolved the stage. A second run on this clip is no earlier one. */
async function findPrevious(
  { cameras, runs }: EngineBackend,
  run: Run,
  operation: string,
): Promise<string | undefined> {
  for await (const ticket of cameras.resolved(cameraOf(run, operation), run.recordingTimestamp)) {
    const earlier = await runs.get({ tenant: run.tenant, runId: ticket.runId });
    if (!earlier || earlier.key === run.key || hasExpired(earlier, Date.now())) continue;
    if (stageWith(earlier, operation, ticket)) return earlier.runId;
  }
  return undefined;
}

function stageWith(run: Run, operation: string, { since }: Ticket): Stage | undefined {
  const stage = stageOf(run, operation);
  return stage?.turn?.since === since ? stage : undefined;
}

function resolvedAt(stage: Stage): number | undefined {
  return stage.state === 'resolved' ? stage.endedAt : undefined;
}
