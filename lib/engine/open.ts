import pLimit from 'p-limit';
import { queueFor } from '../config/bindings.ts';
import type { RuntimeConfig } from '../config/config.ts';
import { allOrFirstError } from '../contract/concurrency.ts';
import { Outage } from '../contract/errors.ts';
import type { HandOff } from '../contract/hand-off.ts';
import { newNonce } from '../contract/identities.ts';
import { findTargets } from '../delivery/targets.ts';
import type { Runtime } from '../functions/runtime.ts';
import { folderOf } from '../runs/documents.ts';
import { createRun } from '../runs/update.ts';
import { factsOf } from '../workflow/facts.ts';
import { type Arrival, type Candidate, candidatesFor, newRun, planFor } from '../workflow/opening.ts';
import { preparePatterns } from '../workflow/patterns.ts';
import { type Plan, route, type Situation } from '../workflow/routing.ts';
import type { Document, Run } from '../workflow/run.ts';
import { keepVerdicts } from '../workflow/tested.ts';
import { verdictsAtOpening } from './conditions.ts';

/** Each run stores its own copy of the inputs, and may send them on, so only a few open at a time. */
const OPENING_AT_ONCE = 8;

/** Opens the runs that a hand-off triggers, or finds them open. `use` gets each, with the nonce of its dispatches. */
export async function openRuns<T>(
  runtime: Runtime,
  handOff: HandOff,
  arrival: Arrival,
  use: (run: Run, opened: { candidate: Candidate; nonce: string }) => T | Promise<T>,
): Promise<T[]> {
  const candidates = await triggeredBy(runtime, handOff, arrival);
  const given = Object.keys(handOff.results).length > 0 ? JSON.stringify(handOff.results) : undefined;
  const texts = { inputs: JSON.stringify(handOff.inputs), givenResults: given };
  const inTurn = pLimit(OPENING_AT_ONCE);
  const open = async (candidate: Candidate): Promise<T> => {
    const nonce = newNonce();
    return use(await openRun(runtime, candidate, handOff, texts, nonce), { candidate, nonce });
  };
  return allOrFirstError(candidates.map((candidate) => inTurn(open, candidate)));
}

/** That a hand-off triggers no workflow is logged and counted, and is no error. */
async function triggeredBy({ config, log, count }: Runtime, handOff: HandOff, arrival: Arrival): Promise<Candidate[]> {
  await preparePatterns(config.workflows);
  const triggered = candidatesFor(config, handOff, arrival).filter(({ triggered }) => triggered.holds);
  if (triggered.length === 0) {
    count('HandOffsUnmatched');
    log.info('hand-off matched no workflow', { traceId: handOff.traceId, key: handOff.key, ...handOff.tenant });
  }
  return triggered;
}

/** What the engine's core knows when a run opens. `explain` starts from the same. */
export function openingSituation(
  config: RuntimeConfig,
  { workflow, head }: Candidate,
  handOff: HandOff,
  { nonce, targetOf }: Pick<Situation, 'nonce' | 'targetOf'>,
): Situation {
  const plan: Plan = planFor(workflow, handOff, (operation) => queueFor(config, operation) ?? operation);
  return { now: head.startedAt, nonce, plan, facts: factsOf(head, 'event', handOff), targetOf };
}

/** Stores a run with its first stages already marked as dispatched under `nonce`, or finds it stored. Sends nothing. */
async function openRun(
  runtime: Runtime,
  candidate: Candidate,
  handOff: HandOff,
  texts: { inputs: string; givenResults?: string },
  nonce: string,
): Promise<Run> {
  const { head, workflow } = candidate;
  const targetOf = await findTargets(
    runtime,
    head,
    workflow.stages.map(({ operation }) => operation),
  );
  const situation = openingSituation(runtime.config, candidate, handOff, { nonce, targetOf });
  const keep = (text: string): Promise<Document> => runtime.documents.keep(folderOf(head), text);
  const [inputs, givenResults, plan] = await Promise.all([
    keep(texts.inputs),
    texts.givenResults === undefined ? undefined : keep(texts.givenResults),
    keep(JSON.stringify(situation.plan)),
  ]);

  const blank = newRun(head, situation.plan, { inputs, givenResults, plan });
  const verdicts = verdictsAtOpening(blank, situation);
  const routed = route(keepVerdicts(blank, situation.plan, verdicts), { ...situation, verdicts });
  const stored = await createRun(runtime, routed, nonce);
  if (!stored) throw new Outage(`run ${head.runId} was deleted while it was being opened again`);
  return stored.run;
}
