import { bindingFor } from '../config/bindings.ts';
import type { RuntimeConfig } from '../config/config.ts';
import { InputError } from '../contract/errors.ts';
import type { HandOff } from '../contract/hand-off.ts';
import type { Invocation } from '../contract/invocation.ts';
import { buildInvocation, encodeInvocation } from '../runs/invocation.ts';
import { openingSituation } from '../runs/open.ts';
import type { Need, StageDefinition, Verdict } from '../workflow/definition.ts';
import { type Candidate, candidatesFor, newRun } from '../workflow/opening.ts';
import { reaches } from '../workflow/paths.ts';
import { preparePatterns } from '../workflow/patterns.ts';
import { evaluateNeed, evaluateStage, route } from '../workflow/routing.ts';
import { evaluateTrigger } from '../workflow/triggers.ts';

export interface StageExplanation {
  readonly operation: string;
  /** Whether it is dispatched when the run opens. */
  readonly fires: boolean;
  /** The stages whose outcome may still make it fire. */
  readonly waitsFor: readonly string[];
  readonly reason: string;
  readonly needs: readonly Verdict[];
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
  return candidatesFor(config, handOff, { launch: 'explain', sentAt: now, now }).map((candidate) => {
    const { workflow, head, triggered } = candidate;
    const { facts } = openingSituation(config, candidate, handOff, 'explain');
    const triggers = head.origin === 'manual' ? [] : workflow.triggers;
    return {
      id: workflow.id,
      name: workflow.name,
      runId: head.runId,
      triggered: triggered.holds,
      reason: triggered.reason,
      triggers: triggers.map((trigger) => evaluateTrigger(trigger, facts, head.recordingTimestamp)),
      stages: explainStages(config, candidate, handOff),
    };
  });
}

function explainStages(config: RuntimeConfig, candidate: Candidate, handOff: HandOff): StageExplanation[] {
  const situation = openingSituation(config, candidate, handOff, 'explain');
  const before = newRun(candidate.head, situation.plan, { inputs: '', plan: '' });
  const stages = new Map(before.stages.map((stage) => [stage.operation, stage]));
  const opened = route(before, situation);
  const definitions = candidate.workflow.stages;
  const firing = new Set(opened.stages.flatMap(({ operation, state }) => (state === 'dispatched' ? [operation] : [])));
  const holdsNow = (need: Need): boolean => evaluateNeed(need, stages, situation).holds;
  const awaited = awaitedStages(definitions, firing, holdsNow);

  return definitions.map((definition) => {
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
    };
    if (!explanation.fires || situation.modeOf(operation) === 'internal') return explanation;
    try {
      return { ...explanation, invocation: invocationFor(config, candidate, handOff, operation) };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { ...explanation, reason: `${reason}, and then fails: ${error.message}` };
    }
  });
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
    const gate = !gateOpen && operation !== undefined && live.has(operation) ? [operation] : [];
    const read = [...live].filter(
      (name) => condition && (reaches(condition.path, 'results', name) || condition.path === 'operation'),
    );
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

function invocationFor(config: RuntimeConfig, { head }: Candidate, handOff: HandOff, operation: string): Invocation {
  const binding = bindingFor(config, head, operation);
  if (!binding) throw new InputError('no_binding', 'no binding matches this tenant and workflow');
  const invocation = buildInvocation({
    run: head,
    binding,
    data: handOff,
    callbackBaseUrl: binding.completionMode === 'callback' ? (config.callbackBaseUrl ?? API_URL) : undefined,
    signedUrl: binding.includeSignedUrl ? SIGNED_URL : undefined,
  });
  encodeInvocation(invocation);
  return invocation;
}
