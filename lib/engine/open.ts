import { isOwnStage, queueFor } from '../config/bindings.ts';
import { openPartOf } from '../config/catalog.ts';
import type { RuntimeConfig } from '../config/config.ts';
import { Outage, Refusal } from '../contract/errors.ts';
import type { HandOff } from '../contract/hand-off.ts';
import { newNonce, newTraceId, type Tenant } from '../contract/identities.ts';
import { holdPulled } from '../delivery/backlog.ts';
import { findTargets } from '../delivery/targets.ts';
import { inTurns } from '../platform/turns.ts';
import { folderOf } from '../runs/documents.ts';
import { recordingKey } from '../runs/item.ts';
import { planText } from '../runs/plans.ts';
import type { Update } from '../runs/update.ts';
import { createRun } from '../runs/update.ts';
import type { Workflow } from '../workflow/definition.ts';
import { factsOf } from '../workflow/facts.ts';
import {
  type Arrival,
  type Candidate,
  candidatesFor,
  findWorkflow,
  launchable,
  newRun,
  planFor,
} from '../workflow/opening.ts';
import { preparePatterns } from '../workflow/patterns.ts';
import { withheld } from '../workflow/replay.ts';
import { type Plan, route, type Situation } from '../workflow/routing.ts';
import type { Document, Run } from '../workflow/run.ts';
import { keepVerdicts } from '../workflow/tested.ts';
import { admit } from './admission.ts';
import type { EngineBackend } from './backend.ts';
import { verdictsAtOpening } from './conditions.ts';

/** Each run stores its own copy of the inputs, and may send them on, so only a few open at a time. */
const OPENING_AT_ONCE = 8;
/** How many of a recording's first runs are asked for its time. */
const KNOWN_RUNS = 20;

type Use<T> = (run: Run, opened: { candidate: Candidate; nonce: string }) => T | Promise<T>;

/**
 * Opens the runs that a hand-off triggers, or finds them open. `use` gets each, with the nonce of its dispatches. The
 * operator's are on their way before a tenant's rules are even read, so those can neither delay nor crowd them out.
 */
export async function openRuns<T>(
  runtime: EngineBackend,
  received: HandOff,
  arrival: Arrival,
  use: Use<T>,
): Promise<T[]> {
  const { config, log, count } = runtime;
  const { tenant, workflowId, traceId = newTraceId(), key } = received;
  const handOff = await dated(runtime, {
    ...received,
    traceId,
    device: await runtime.devices.complete(tenant, received.device),
  });
  if (workflowId !== undefined) {
    const workflow = await launchableBy(runtime, tenant, workflowId);
    return openAmong(runtime, [workflow], workflow.owner ? forTenants(config, handOff) : handOff, arrival, use);
  }

  const opened = await openAmong(runtime, config.workflows, handOff, arrival, use);
  try {
    const own = await runtime.tenantWorkflows.of(tenant);
    if (own.length > 0) opened.push(...(await openAmong(runtime, own, forTenants(config, handOff), arrival, use)));
  } catch (error) {
    if (opened.length === 0 || !(error instanceof Refusal) || error.code !== 'quota_exceeded') throw error;
    log.info("a tenant's own workflows were refused", { key, ...tenant, reason: error.message });
    await runtime.usage.refuse(tenant, arrival.now);
  }
  if (opened.length === 0) {
    count('HandOffsUnmatched');
    log.info('hand-off matched no workflow', { traceId, key, ...tenant });
  }
  return opened;
}

/** The workflow that a launch names. One of the file comes before a tenant's. */
export async function launchableBy(
  { config, tenantWorkflows }: EngineBackend,
  tenant: Tenant,
  idOrKey: string,
): Promise<Workflow> {
  const isOfFile = findWorkflow(config.workflows, idOrKey);
  return launchable(isOfFile ? config.workflows : await tenantWorkflows.of(tenant, { fresh: true }), idOrKey);
}

/** A tenant may read its own stages' results, so what a hand-off brings under such a name must not pass for one. */
function forTenants(config: RuntimeConfig, handOff: HandOff): HandOff {
  const others = Object.entries(handOff.results).filter(([name]) => !isOwnStage(config, name));
  return { ...handOff, results: { ...openPartOf(config, handOff).results, ...Object.fromEntries(others) } };
}

async function openAmong<T>(
  runtime: EngineBackend,
  workflows: readonly Workflow[],
  handOff: HandOff,
  arrival: Arrival,
  use: Use<T>,
): Promise<T[]> {
  await preparePatterns(workflows);
  const all = candidatesFor({ workflows, retentionMs: runtime.config.retentionMs }, handOff, arrival);
  const candidates = all.filter(({ triggered }) => triggered.holds);
  if (candidates.length === 0) return [];
  const uncount = await admit(runtime, handOff.tenant, candidates, arrival);
  const given = Object.keys(handOff.results).length > 0 ? JSON.stringify(handOff.results) : undefined;
  const texts = { inputs: JSON.stringify(handOff.inputs), givenResults: given };
  const open = async (candidate: Candidate): Promise<T> => {
    const nonce = newNonce();
    const { run, status } = await openRun(runtime, candidate, handOff, texts, nonce);
    if (status !== 'written') await uncount(candidate);
    return use(run, { candidate, nonce });
  };
  return inTurns(OPENING_AT_ONCE, candidates, open);
}

/** A launch by hand need not say when a recording was made, if an earlier run or one of its blocks knows. */
async function dated({ runIndex, media }: EngineBackend, handOff: HandOff): Promise<HandOff> {
  const { origin, tenant, key } = handOff;
  if (origin !== 'manual' || handOff.recordingTimestamp !== undefined) return handOff;
  const runs = await runIndex.ofRecording(recordingKey(tenant, key), KNOWN_RUNS);
  const known = runs.find((run) => run.origin === 'automatic') ?? runs[0] ?? (await media.about(tenant, key));
  return { ...handOff, recordingTimestamp: known?.recordingTimestamp };
}

/** What the engine's core knows when a run opens. `explain` starts from the same. */
export function openingSituation(
  config: RuntimeConfig,
  { workflow, head }: Candidate,
  handOff: HandOff,
  { nonce, targetOf }: Pick<Situation, 'nonce' | 'targetOf'>,
): Situation {
  const plan: Plan = planFor(workflow, handOff, (operation) => queueFor(config, operation) ?? operation);
  return {
    now: head.startedAt,
    nonce,
    plan,
    facts: factsOf(head, 'event', handOff),
    targetOf: withheld(head, targetOf),
  };
}

/** Stores a run with its first stages already marked as dispatched under `nonce`, or finds it stored. Sends nothing. */
async function openRun(
  runtime: EngineBackend,
  candidate: Candidate,
  handOff: HandOff,
  texts: { inputs: string; givenResults?: string },
  nonce: string,
): Promise<Update> {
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
    keep(planText(situation.plan)),
  ]);

  const blank = newRun(head, situation.plan, { inputs, givenResults, plan });
  const verdicts = verdictsAtOpening(blank, situation);
  const routed = route(keepVerdicts(blank, situation.plan, verdicts), { ...situation, verdicts });
  const stored = await createRun(runtime, await holdPulled(runtime, routed), nonce);
  if (!stored) throw new Outage(`run ${head.runId} was deleted while it was being opened again`);
  return stored;
}
