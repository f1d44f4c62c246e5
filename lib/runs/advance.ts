import { modeFor } from '../config/bindings.ts';
import { InputError } from '../contract/errors.ts';
import { newNonce } from '../contract/identities.ts';
import { parseJson } from '../contract/json.ts';
import { allOrFirstError } from '../runtime/concurrency.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { yieldToRivals } from '../store/runs.ts';
import { factsOf } from '../workflow/facts.ts';
import { preparePatterns } from '../workflow/patterns.ts';
import { isOverdue, type Plan, route } from '../workflow/routing.ts';
import {
  type Actor,
  awaitsRouting,
  hasExpired,
  holdsUnstoredBlocks,
  isOpen,
  type OpenStage,
  type Run,
  resultsOf,
} from '../workflow/run.ts';
import { needsEngine, nextDue } from '../workflow/transitions.ts';
import { readData } from './data.ts';
import { sendDispatch } from './dispatch.ts';
import { planOf } from './plans.ts';
import { reportChanges } from './report.ts';
import { settleStage } from './settle.ts';

export interface AdvanceOptions {
  /** The nonce under which the caller has already committed dispatches. */
  readonly nonce?: string;
  /** Someone may have died between a commit and its send: send every dispatch that is not known to be sent. */
  readonly resend?: boolean;
  /** The run may be stale, so only a write can show that there is nothing to do. */
  readonly unverified?: boolean;
}

/** Does all that a stored run calls for: stores blocks, routes outcomes, times out, commits, and then sends. */
export async function advance(runtime: Runtime, seen: Run, options: AdvanceOptions = {}): Promise<void> {
  const { nonce = newNonce(), resend = false } = options;
  let { unverified = false } = options;
  const stored = new Set<string>();
  const sent = new Set<string>();

  let run: Run | undefined = seen;
  for (let losses = 0; run; ) {
    const now = Date.now();
    await storeBlocks(runtime, run, stored);
    if (hasExpired(run, now) && !unverified) return purge(runtime, run);

    const unsent = unsentStages(
      run,
      now,
      (stage) => stage.dispatch.by === nonce || resend || isLate(runtime, stage, now),
    );
    const toSend = unverified ? [] : unsent.filter((stage) => !sent.has(dispatchId(stage)));
    if (toSend.length > 0) {
      const complete = await sendAll(runtime, run, toSend, await planOf(runtime.documents, run));
      for (const stage of toSend) sent.add(dispatchId(stage));
      if (!complete) {
        run = await runtime.runs.get(run);
        continue;
      }
    }

    // Recording a send costs a write, so only a repair does it. A fresh dispatch usually ends before it is due.
    const repaired = unsent.filter((stage) => stage.dispatch.by !== nonce && sent.has(dispatchId(stage)));
    let next = markSent(run, repaired);
    const mustRoute = needsEngine(run) || run.stages.some((stage) => awaitsRouting(stage) || isOverdue(stage, now));
    if (mustRoute) next = await routeRun(runtime, next, await planOf(runtime.documents, run), { now, nonce });
    if (next === run && !unverified && run.dueAt === nextDue(run, runtime.repairAfterMs)) return;

    const written: Run | undefined = await runtime.runs.commit(run, next);
    if (written) reportChanges(runtime, run, written, nonce);
    else await yieldToRivals(++losses);
    run = written ?? (await runtime.runs.get(run));
    unverified = false;
  }
}

function dispatchId({ operation, dispatch }: OpenStage): string {
  return `${operation}#${dispatch.round}`;
}

function isLate({ repairAfterMs }: Runtime, { dispatch }: OpenStage, now: number): boolean {
  return dispatch.at + repairAfterMs <= now;
}

function unsentStages(run: Run, now: number, isOurs: (stage: OpenStage) => boolean): OpenStage[] {
  return run.stages.filter(isOpen).filter((stage) => !stage.dispatch.sent && !isOverdue(stage, now) && isOurs(stage));
}

function markSent(run: Run, repaired: readonly OpenStage[]): Run {
  if (repaired.length === 0) return run;
  const stages = run.stages.map((stage) =>
    isOpen(stage) && repaired.includes(stage)
      ? { ...stage, dispatch: { ...stage.dispatch, sent: true as const } }
      : stage,
  );
  return { ...run, stages };
}

/** Returns false if a stage could never be sent, and so was failed. */
async function sendAll(runtime: Runtime, run: Run, stages: readonly OpenStage[], plan: Plan): Promise<boolean> {
  let complete = true;
  const send = async (stage: OpenStage): Promise<void> => {
    try {
      await sendDispatch(runtime, run, stage, plan);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const target = { operation: stage.operation, round: stage.dispatch.round };
      await settleStage(runtime, run, target, { state: 'failed', reason: error.message });
      complete = false;
    }
  };
  await allOrFirstError(stages.map(send));
  return complete;
}

async function storeBlocks({ documents, media }: Runtime, run: Run, stored: Set<string>): Promise<void> {
  for (const stage of run.stages.filter(holdsUnstoredBlocks)) {
    if (stored.has(stage.operation)) continue;
    const { entriesOf } = await import('../blocks/envelope.ts');
    const entries = entriesOf(parseJson(await documents.read(stage.result)), run);
    await allOrFirstError(entries.map((entry) => media.upsert(run, entry, stage.endedAt)));
    stored.add(stage.operation);
  }
}

async function routeRun(runtime: Runtime, run: Run, plan: Plan, actor: Actor): Promise<Run> {
  const paths = plan.stages
    .filter((_, index) => run.stages[index]?.state === 'waiting')
    .flatMap(({ needs }) => needs.flatMap(({ condition }) => condition?.path ?? []));
  await preparePatterns([plan]);
  const parseData = await readData(runtime.documents, run, resultsOf(run), paths);
  const latest = run.stages.filter(awaitsRouting).toSorted((a, b) => b.endedAt - a.endedAt)[0];
  const facts = factsOf(run, latest?.operation ?? 'event', parseData());
  return route(run, { ...actor, plan, facts, modeOf: (operation) => modeFor(runtime.config, run, operation) });
}

async function purge({ documents, runs }: Runtime, run: Run): Promise<void> {
  await documents.purge(run);
  await runs.remove(run);
}
