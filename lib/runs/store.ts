import type { RunAddress } from '../contract/messages.ts';
import type { Attributes, Expression, Item, Table, Update } from '../platform/table.ts';
import { awaitsRouting, type EndedStage, isOpen, type Run } from '../workflow/run.ts';
import { nextDue } from '../workflow/transitions.ts';
import {
  besideStage,
  dueAttributes,
  eventAttributes,
  fromItem,
  listedKey,
  progressAttributes,
  RUN_PREFIX,
  runKey,
  toItem,
} from './item.ts';

/**
 * Every write is conditional, and answers `undefined` when the run has changed since it was read. That includes a
 * write that succeeded and was repeated by the SDK, so a caller reads again and looks for its own nonce.
 */
export interface Runs {
  /** Also returns a run whose retention is over and which is not deleted yet. */
  get(address: RunAddress): Promise<Run | undefined>;
  /** In the order of their addresses, which must differ. */
  getAll(addresses: readonly RunAddress[]): Promise<(Run | undefined)[]>;
  /** The runs of every tenant that have this id. For operators only. */
  withId(runId: string): Promise<Run[]>;
  create(run: Run): Promise<Run | undefined>;
  /** Writes what differs, on the narrowest condition that is safe. Only `updateRun` calls it. */
  commit(before: Run, after: Run): Promise<Run | undefined>;
  remove(run: Run): Promise<void>;
}

export function createRuns(table: Table, repairAfterMs: number): Runs {
  const scheduled = (run: Run): Run => ({ ...run, dueAt: nextDue(run, repairAfterMs) });
  return {
    async get(address) {
      const item = await table.get(runKey(address));
      return item && fromItem(item);
    },

    getAll: async (addresses) => (await table.getAll(addresses.map(runKey))).map((item) => item && fromItem(item)),

    async withId(runId) {
      const { items } = await table.query({ where: { text: '#pk = :pk', values: { pk: `${RUN_PREFIX}${runId}` } } });
      return items.map(fromItem);
    },

    async create(opened) {
      const run = scheduled(opened);
      // DynamoDB deletes an expired item days late, and until then it must not hide a new run.
      const vacant = { text: 'attribute_not_exists(#pk) OR #expiresAt <= :now', values: { now: run.startedAt } };
      return (await table.put(toItem(run), vacant)) ? run : undefined;
    },

    async commit(before, after) {
      const { set, was } = differences(before, after);
      const write = (update: Partial<Update>, guard: Attributes): Promise<Item | undefined> =>
        table.update(runKey(before), { set, ...update, condition: unchanged(before, { ...was, ...guard }) });

      // What lies beside the stages contends with no outcome.
      if (after.revision === before.revision) return (await write({}, {})) && after;

      const outcome = loneOutcome(before, after);
      if (outcome) {
        // The item is read back to see what the other stages did meanwhile.
        const index = after.stages.indexOf(outcome);
        const item = await write(
          { set: { ...set, ...dueAttributes(before, outcome.endedAt) }, add: { revision: 1 }, readBack: true },
          { [`s${index}`]: JSON.stringify(before.stages[index]) },
        );
        return item && fromItem(item);
      }

      const run = scheduled(after);
      return (await write({ set: { ...set, ...progressAttributes(run) } }, { revision: before.revision })) && run;
    },

    async remove(run) {
      await table.remove(runKey(run), unchanged(run, { revision: run.revision }));
    },
  };
}

export function indexOf(run: Run, operation: string): number {
  return run.stages.findIndex((stage) => stage.operation === operation);
}

/** The attributes to write. Attempts and leases do not raise the revision, so `was` has what each must still be. */
function differences(before: Run, after: Run): { set: Attributes; was: Attributes } {
  const set: Attributes = {};
  const was: Attributes = {};
  for (const [index, stage] of after.stages.entries()) {
    if (stage !== before.stages[index]) set[`s${index}`] = JSON.stringify(stage);
    const [old, changed] = [besideStage(before, index), besideStage(after, index)];
    for (const name of Object.keys(changed).filter((name) => changed[name] !== old[name])) {
      [was[name], set[name]] = [old[name], changed[name]];
    }
  }
  const [owed, owing] = [eventAttributes(before.events), eventAttributes(after.events)];
  for (const name of Object.keys({ ...owed, ...owing })) if (owed[name] !== owing[name]) set[name] = owing[name];
  return { set, was };
}

/** One stage's outcome beside other open stages is written on that stage's condition alone, so that none contend. */
function loneOutcome(before: Run, after: Run): EndedStage | undefined {
  const [changed, ...others] = after.stages.filter((stage, index) => stage !== before.stages[index]);
  return changed && others.length === 0 && awaitsRouting(changed) && after.stages.some(isOpen) ? changed : undefined;
}

/** `listed` holds the start time, which tells the run from a later one with the same id. */
function unchanged(run: Run, attributes: Attributes): Expression {
  const values = { listed: listedKey(run), ...attributes };
  const tests = Object.entries(values).map(([name, value]) =>
    value === undefined ? `attribute_not_exists(#${name})` : `#${name} = :${name}`,
  );
  return { text: tests.join(' AND '), values };
}
