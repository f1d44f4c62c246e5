import { bindingFor, isOwnStage, modeFor } from '../config/bindings.ts';
import { openPartOf } from '../config/catalog.ts';
import type { RuntimeConfig } from '../config/config.ts';
import { SECOND } from '../contract/duration.ts';
import { StageFailure } from '../contract/errors.ts';
import type { HandOff } from '../contract/hand-off.ts';
import type { Invocation } from '../contract/invocation.ts';
import { parseJson } from '../contract/json.ts';
import { quote } from '../contract/text.ts';
import { buildInvocation } from '../delivery/invocation.ts';
import type { Need, StageDefinition, Verdict, Workflow } from '../workflow/definition.ts';
import { readsStage } from '../workflow/dependencies.ts';
import { type Candidate, candidatesFor, newRun } from '../workflow/opening.ts';
import { preparePatterns } from '../workflow/patterns.ts';
import { evaluateNeed, evaluateStage, route, type Situation } from '../workflow/routing.ts';
import { isUnderWay, type RunHead, type Target } from '../workflow/run.ts';
import { evaluateTrigger } from '../workflow/triggers.ts';
import { openingSituation } from './open.ts';

export interface StageExplanation {
  readonly operation: string;
  /** Whether it is dispatched when the run opens. */
  readonly fires: boolean;
  /** The stages whose outcome may still make it fire. */
  readonly waitsFor: readonly string[];
  readonly reason: string;
  readonly needs: readonly Verdict[];
  /** What its `cooldown` and `sequential` may still do, which depends on the device's other clips. */
  readonly gates?: readonly string[];
  /** What would leave, for a forwarded stage that fires. */
  readonly invocation?: Invocation;
}

export interface WorkflowExplanation {
  readonly id: string;
  readonly name: string;
  readonly runId: string;
  readonly triggered: boolean;
  readonly reason: string;
  readonly triggers: readonly Verdict[];
  readonly stages: readonly StageExplanation[];
}

/** Stand-ins for what only a running stack knows. */
const API_URL = 'https://api.stagewire.invalid';
const SIGNED_URL = 'https://media.stagewire.invalid/signed-on-each-attempt';

/** What a hand-off would do, by the functions that the engine and the forwarder use. It runs nothing. */
export async function explain(config: RuntimeConfig, handOff: HandOff, now: number): Promise<WorkflowExplanation[]> {
  await preparePatterns(config.workflows);
  const candidates = candidatesFor(config, handOff, { launch: 'explain', sentAt: now, now });
  return Promise.all(
    candidates.map(async (candidate) => {
      const { workflow, head, triggered } = candidate;
      const { facts } = situationOf(config, candidate, handOff);
      const triggers = head.origin === 'manual' ? [] : workflow.triggers;
      return {
        id: workflow.id,
        name: workflow.name,
        runId: head.runId,
        triggered: triggered.holds,
        reason: triggered.reason,
        triggers: triggers.map((trigger) => evaluateTrigger(trigger, facts, head.recordingTimestamp)),
        stages: await explainStages(config, candidate, handOff),
      };
    }),
  );
}

/**
 * What a tenant's draft would do. It is tried on the open part of the hand-off alone, so no reason can show more. The
 * invocations of the operator's stages are none of the tenant's business.
 */
export async function explainDraft(
  config: RuntimeConfig,
  workflow: Workflow,
  handOff: HandOff,
  now: number,
): Promise<WorkflowExplanation[]> {
  const bindings = config.bindings.map((binding) => ({
    ...binding,
    fields: binding.fields.map((field) => ({ ...field, required: false })),
  }));
  const open = { ...handOff, ...openPartOf(config, handOff), origin: 'automatic', workflowId: undefined } as const;
  const explanations = await explain({ ...config, bindings, workflows: [workflow] }, open, now);
  return explanations.map(({ stages, ...rest }) => ({
    ...rest,
    stages: stages.map((stage) => (isOwnStage(config, stage.operation) ? stage : { ...stage, invocation: undefined })),
  }));
}

/** It reads no store, so a self-service stage counts as having a destination. */
function situationOf(config: RuntimeConfig, candidate: Candidate, handOff: HandOff): Situation {
  const targetOf = (operation: string): Target => ({ mode: modeFor(config, candidate.head, operation) });
  return openingSituation(config, candidate, handOff, { nonce: 'explain', targetOf });
}

function explainStages(config: RuntimeConfig, candidate: Candidate, handOff: HandOff): Promise<StageExplanation[]> {
  const situation = situationOf(config, candidate, handOff);
  const before = newRun(candidate.head, situation.plan, { inputs: '', plan: '' });
  const opened = route(before, situation);
  const stages = new Map(opened.stages.map((stage) => [stage.operation, stage]));
  const definitions = candidate.workflow.stages;
  const firing = new Set(opened.stages.flatMap((stage) => (isUnderWay(stage) ? [stage.operation] : [])));
  const holdsNow = (need: Need): boolean => evaluateNeed(need, stages, situation).holds;
  const awaited = awaitedStages(definitions, firing, holdsNow);

  return Promise.all(
    definitions.map(async (definition) => {
      const { operation } = definition;
      const needs = definition.needs.map((need) => evaluateNeed(need, stages, situation));
      if (!candidate.triggered.holds) return { operation, fires: false, waitsFor: [], reason: 'no run opens', needs };
      const { reason } = evaluateStage(definition, stages, situation);
      const explanation = {
        operation,
        fires: firing.has(operation),
        waitsFor: awaited.get(operation) ?? [],
        reason,
        needs,
        gates: gatesOf(definition, candidate.head),
      };
      if (!explanation.fires || modeFor(config, candidate.head, operation) === 'internal') return explanation;
      try {
        return { ...explanation, invocation: await invocationFor(config, candidate, handOff, definition) };
      } catch (error) {
        if (!(error instanceof StageFailure)) throw error;
        return { ...explanation, reason: `${reason}, and then fails: ${error.message}` };
      }
    }),
  );
}

function gatesOf(
  { cooldownMs, sequential }: StageDefinition,
  { device, recordingTimestamp }: RunHead,
): string[] | undefined {
  if (cooldownMs === undefined && !sequential) return undefined;
  if (device.deviceKey === undefined)
    return ['the hand-off has no device.deviceKey, so cooldown and sequential do not apply'];
  const camera = `device ${quote(device.deviceKey)}`;
  const [from, to] = [-1, 1].map((side) =>
    new Date(recordingTimestamp * SECOND + side * (cooldownMs ?? 0)).toISOString(),
  );
  return [
    ...(cooldownMs
      ? [`cooldown: it is skipped if it has fired on a clip of ${camera} from between ${from} and ${to}`]
      : []),
    ...(sequential ? [`sequential: it waits while another clip of ${camera} is at this stage`] : []),
  ];
}

/** For each stage that may fire later, the stages that it depends on. */
function awaitedStages(
  definitions: readonly StageDefinition[],
  firing: ReadonlySet<string>,
  holdsNow: (need: Need) => boolean,
): Map<string, string[]> {
  const awaited = new Map<string, string[]>();
  const live = new Set(firing);
  const sourcesOf = (need: Need): string[] => {
    const { operation, condition } = need;
    const gateOpen = operation === undefined || holdsNow({ ...need, condition: undefined });
    const gate =
      !gateOpen && operation !== undefined && (live.has(operation) || need.outcome === 'skipped') ? [operation] : [];
    const read = [...live].filter((name) => readsStage(need, name));
    const canHold = (gateOpen || gate.length > 0) && (read.length > 0 || holdsNow({ condition }));
    return canHold ? [...gate, ...read] : [];
  };
  for (let grew = true; grew; ) {
    grew = false;
    for (const { operation, needs, needsMode } of definitions.filter(({ operation }) => !live.has(operation))) {
      const sources = needs.filter((need) => !holdsNow(need)).map(sourcesOf);
      const possible = sources[needsMode === 'all' ? 'every' : 'some']((names) => names.length > 0);
      if (!possible || sources.length === 0) continue;
      awaited.set(operation, [...new Set(sources.flat())]);
      live.add(operation);
      grew = true;
    }
  }
  return awaited;
}

async function invocationFor(
  config: RuntimeConfig,
  { head }: Candidate,
  handOff: HandOff,
  { operation, params, fields }: StageDefinition,
): Promise<Invocation> {
  const binding = bindingFor(config, head, operation);
  if (!binding) throw new StageFailure('no_binding', 'no binding matches this tenant and workflow');
  const texts = { inputs: JSON.stringify(handOff.inputs), givenResults: JSON.stringify(handOff.results), plan: '' };
  const body = await buildInvocation(
    { read: async (text) => String(text) },
    newRun(head, { stages: [], given: [] }, texts),
    {
      binding,
      planned: { params, fields },
      results: new Map(),
      callbackBaseUrl: binding.completionMode === 'callback' ? (config.callbackBaseUrl ?? API_URL) : undefined,
      signedUrl: binding.includeSignedUrl ? SIGNED_URL : undefined,
      artifactUrl: async () => SIGNED_URL,
    },
  );
  return parseJson(String(body)) as unknown as Invocation;
}
