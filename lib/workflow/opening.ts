import { InputError } from '../contract/errors.ts';
import type { HandOff } from '../contract/hand-off.ts';
import { automaticRunId, manualRunId, newTraceId } from '../contract/identities.ts';
import { member } from '../contract/json.ts';
import { quote } from '../contract/text.ts';
import type { Verdict, Workflow } from './definition.ts';
import { factsOf } from './facts.ts';
import type { Plan } from './routing.ts';
import type { Replay, Run, RunHead } from './run.ts';
import { evaluateTriggers } from './triggers.ts';

export interface Arrival {
  /** Names this launch, and stays the same when it is redelivered. */
  readonly launch: string;
  /** When the hand-off was sent. */
  readonly sentAt: number;
  readonly now: number;
  readonly replay?: Replay;
}

/** Names the launch of an API request. */
export function requestLaunch(idempotencyKey: string): string {
  return `request:${idempotencyKey}`;
}

export interface Candidate {
  readonly workflow: Workflow;
  readonly head: RunHead;
  readonly triggered: Verdict;
}

/** The run that a hand-off would open for each workflow, and whether it does. */
export function candidatesFor(
  { workflows, retentionMs }: { workflows: readonly Workflow[]; retentionMs: number },
  handOff: HandOff,
  arrival: Arrival,
): Candidate[] {
  const { tenant, key, origin, sourceRef, device, traceId = newTraceId() } = handOff;
  const recordingTimestamp = handOff.recordingTimestamp ?? Math.floor(arrival.sentAt / 1000);
  const launched = handOff.workflowId === undefined ? undefined : launchable(workflows, handOff.workflowId);
  return (launched ? [launched] : workflows).map((workflow) => {
    const { id, name, version } = workflow;
    const head: RunHead = {
      runId: launched ? manualRunId(tenant, arrival.launch) : automaticRunId(key, tenant.organisationId, workflow.id),
      tenant,
      workflow: workflow.owner ? { id, name, version, owner: workflow.owner } : { id, name },
      origin: arrival.replay ? 'replay' : origin,
      replay: arrival.replay,
      sourceRef,
      key,
      recordingTimestamp,
      traceId,
      device,
      startedAt: arrival.now,
      queuedMs: arrival.now - arrival.sentAt || undefined,
      retentionMs,
    };
    const triggered = launched
      ? { holds: true, reason: 'it is launched by hand' }
      : evaluateTriggers(workflow, factsOf(head, 'event', handOff), recordingTimestamp);
    return { workflow, head, triggered };
  });
}

export function findWorkflow(workflows: readonly Workflow[], idOrKey: string): Workflow | undefined {
  return workflows.find(({ id }) => id === idOrKey) ?? workflows.find(({ key }) => key === idOrKey);
}

export function launchable(workflows: readonly Workflow[], idOrKey: string): Workflow {
  const workflow = findWorkflow(workflows, idOrKey);
  const subject = `workflowId ${quote(idOrKey)}`;
  if (!workflow) throw new InputError('unknown_workflow', `${subject} is neither the id nor the key of a workflow`);
  if (!workflow.enabled) throw new InputError('workflow_disabled', `${subject} is disabled; enable it to launch it`);
  if (!workflow.triggers.some(({ type }) => type === 'manual')) {
    throw new InputError('no_manual_trigger', `${subject} allows no manual launch; add a trigger of type manual`);
  }
  return workflow;
}

export function planFor(workflow: Workflow, handOff: HandOff, queueOf: (operation: string) => string): Plan {
  const needed = new Set(workflow.stages.flatMap(({ needs }) => needs.flatMap(({ operation }) => operation ?? [])));
  // A tenant must not learn what else a hand-off holds by naming a stage after it.
  if (workflow.owner) for (const { operation } of workflow.stages) needed.delete(operation);
  return {
    stages: workflow.stages.map((stage) => ({ ...stage, queue: queueOf(stage.operation) })),
    given: [...needed].filter(
      (name) => (member(handOff.inputs, name) ?? member(handOff.results, name) ?? null) !== null,
    ),
  };
}

/** A run in which no stage has fired yet. */
export function newRun(head: RunHead, plan: Plan, documents: Pick<Run, 'inputs' | 'givenResults' | 'plan'>): Run {
  const stages = plan.stages.map(({ operation }) => ({ operation, state: 'waiting' as const }));
  return { ...head, ...documents, revision: 0, state: 'running', stages, attempts: [], leases: [] };
}
