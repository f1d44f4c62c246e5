import { countedBy } from '../contract/days.ts';
import { hash, type Tenant } from '../contract/identities.ts';
import type { RunAddress } from '../contract/messages.ts';
import { DUE_SHARDS, sortableTime, TTL_ATTRIBUTE, tenantKey } from '../platform/layout.ts';
import type { Attributes, Item, Key } from '../platform/table.ts';
import { expiryOf, type Run, type RunHead, type RunState, type Stage } from '../workflow/run.ts';
import { decodeDocument, encodeDocument } from './documents.ts';

// A run is one item. Stage i is the JSON text in `s<i>`, the one attribute on which its outcomes compete,
// while its attempts (`a<i>`) and its lease (`l<i>`) lie beside it. Each owed event is an attribute of its own, so
// that a failure can add one without contending with other stages.

export const RUN_PREFIX = 'run#';

export function runKey({ runId, tenant }: RunAddress): Key {
  return { pk: `${RUN_PREFIX}${runId}`, sk: tenantKey(tenant) };
}

export function recordingKey(tenant: Tenant, key: string): string {
  return hash(tenantKey(tenant), key).slice(0, 32);
}

export function dueAttributes({ runId }: RunAddress, dueAt: number | undefined): Attributes {
  const shard = String(Number.parseInt(runId.slice(0, 4), 16) % DUE_SHARDS);
  return { dueAt, dueShard: dueAt === undefined ? undefined : shard };
}

/** What changes as a run goes on, apart from its stages. */
export function progressAttributes(run: Run): Attributes {
  const expiresAt = expiryOf(run);
  return {
    revision: run.revision,
    state: run.state,
    endedAt: run.endedAt,
    endedBy: run.endedBy,
    deleting: run.deleting && 1,
    expiresAt,
    ...dueAttributes(run, run.dueAt),
    // A run that is still due has objects to delete, so the engine removes it and DynamoDB must not.
    [TTL_ATTRIBUTE]:
      expiresAt === undefined || run.dueAt !== undefined
        ? undefined
        : Math.ceil(Math.max(expiresAt, countedBy(run.startedAt)) / 1000),
  };
}

export function listedKey({ startedAt, runId }: RunHead): string {
  return `${sortableTime(startedAt)}#${runId}`;
}

export function besideStage({ attempts, leases }: Run, index: number): Attributes {
  return { [`a${index}`]: encodeDocument(attempts[index]), [`l${index}`]: JSON.stringify(leases[index]) };
}

export function eventAttributes(events: Run['events'] = []): Attributes {
  return Object.fromEntries(events.map((event) => [event.name, JSON.stringify(event)]));
}

function eventsIn(item: Item): Run['events'] {
  const names = Object.keys(item).filter((name) => /^(e\d*r|f)\d+$/.test(name));
  return names.length === 0 ? undefined : names.map((name) => JSON.parse(String(item[name])));
}

export function toItem(run: Run): Item {
  const {
    inputs,
    givenResults,
    plan,
    stages,
    attempts,
    leases,
    revision,
    state,
    endedAt,
    endedBy,
    deleting,
    dueAt,
    events,
    ...head
  } = run;
  return {
    ...runKey(run),
    head: JSON.stringify(head),
    inputs: encodeDocument(inputs),
    seeds: encodeDocument(givenResults),
    plan: encodeDocument(plan),
    owner: tenantKey(run.tenant),
    recording: recordingKey(run.tenant, run.key),
    listed: listedKey(run),
    workflowId: run.workflow.id,
    ...progressAttributes(run),
    ...eventAttributes(events),
    ...Object.fromEntries(stages.map((stage, index) => [`s${index}`, JSON.stringify(stage)])),
    ...Object.assign({}, ...stages.map((_, index) => besideStage(run, index))),
  };
}

export type RunSummary = RunHead & Pick<Run, 'state' | 'endedAt'>;

export function summaryFromItem(item: Item): RunSummary {
  const head: RunHead = JSON.parse(String(item.head));
  return { ...head, state: item.state as RunState, endedAt: item.endedAt as number | undefined };
}

export function fromItem(item: Item): Run {
  const stages: Stage[] = [];
  while (item[`s${stages.length}`] !== undefined) stages.push(JSON.parse(String(item[`s${stages.length}`])));
  return {
    ...summaryFromItem(item),
    inputs: decodeDocument(item.inputs) ?? '{}',
    givenResults: decodeDocument(item.seeds),
    plan: decodeDocument(item.plan) ?? '{}',
    revision: Number(item.revision),
    endedBy: item.endedBy as string | undefined,
    deleting: item.deleting ? true : undefined,
    dueAt: item.dueAt as number | undefined,
    events: eventsIn(item),
    stages,
    attempts: stages.map((_, index) => decodeDocument(item[`a${index}`])),
    leases: stages.map((_, index) => item[`l${index}`] && JSON.parse(String(item[`l${index}`]))),
  };
}
