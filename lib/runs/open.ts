import { modeFor, queueFor } from '../config/bindings.ts';
import type { RuntimeConfig } from '../config/config.ts';
import type { HandOff } from '../contract/hand-off.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { runFields } from '../runtime/telemetry.ts';
import { folderOf } from '../store/documents.ts';
import { factsOf } from '../workflow/facts.ts';
import { type Arrival, type Candidate, candidatesFor, newRun, planFor } from '../workflow/opening.ts';
import { preparePatterns } from '../workflow/patterns.ts';
import { type Plan, route, type Situation } from '../workflow/routing.ts';
import type { Run } from '../workflow/run.ts';
import { reportChanges } from './report.ts';

/** The workflows that a hand-off triggers. That there is none is logged and counted, and is no error. */
export async function triggeredBy(
  { config, log, count }: Runtime,
  handOff: HandOff,
  arrival: Arrival,
): Promise<Candidate[]> {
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
  nonce: string,
): Situation {
  const plan: Plan = planFor(workflow, handOff, (operation) => queueFor(config, operation) ?? operation);
  const modeOf: Situation['modeOf'] = (operation) => modeFor(config, head, operation);
  return { now: head.startedAt, nonce, plan, facts: factsOf(head, 'event', handOff), modeOf };
}

/** Stores a run with its first stages already marked as dispatched under `nonce`, or finds it stored. Sends nothing. */
export async function openRun(runtime: Runtime, candidate: Candidate, handOff: HandOff, nonce: string): Promise<Run> {
  const { documents, runs } = runtime;
  const { head } = candidate;
  const situation = openingSituation(runtime.config, candidate, handOff, nonce);
  const folder = folderOf(head);
  const [inputs, seeds, plan] = await Promise.all([
    documents.keep(folder, JSON.stringify(handOff.inputs)),
    Object.keys(handOff.results).length > 0 ? documents.keep(folder, JSON.stringify(handOff.results)) : undefined,
    documents.keep(folder, JSON.stringify(situation.plan)),
  ]);

  const created = await runs.create(route(newRun(head, situation.plan, { inputs, seeds, plan }), situation));
  if (created) {
    runtime.count('RunsOpened');
    runtime.log.info('run opened', { ...runFields(created), workflow: head.workflow.name });
    reportChanges(runtime, undefined, created, nonce);
    return created;
  }
  const existing = await runs.get(head);
  if (!existing) throw new Error(`run ${head.runId} was deleted while it was being opened again`);
  return existing;
}
