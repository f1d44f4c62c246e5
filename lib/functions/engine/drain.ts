import { queueFor } from '../../config/bindings.ts';
import { SECOND } from '../../contract/duration.ts';
import { hash } from '../../contract/identities.ts';
import { type Drain, releaseText } from '../../contract/messages.ts';
import { drainMessage, nextStep, removeFromBacklog } from '../../destinations/backlog.ts';
import type { Listing } from '../../destinations/directory.ts';
import { type DrainPlan, planDrain } from '../../destinations/drain-plan.ts';
import { laneGroup, lanesOf, nextLane } from '../../destinations/lanes.ts';
import { stageOfRow } from '../../runs/waiting.ts';
import type { Row } from '../../store/backlog.ts';
import type { DestinationState } from '../../store/destination-states.ts';
import type { Runtime } from '../runtime.ts';

/** Takes one step in emptying a backlog. Returns how long the message has to wait, if it is early. */
export async function drainBacklog(
  runtime: Runtime,
  { destination: id, step, after }: Drain,
): Promise<number | undefined> {
  const state = await runtime.states.get(id);
  // An event is stored with a new step, so no step can end the drain before the event has gone.
  if (state.events) await (await import('../../events/publish.ts')).publishDestinationEvents(runtime, id, state.events);
  const now = Date.now();
  const isNext = step === undefined ? (state.dueAt ?? Number.POSITIVE_INFINITY) <= now : step === state.step;
  if (!isNext) return undefined;
  if ((state.drainAt ?? 0) > now) return (state.drainAt ?? 0) - now;

  const listing = await runtime.directory.get(id);
  const planned = await planDrain(runtime.backlog, {
    id,
    listing,
    state,
    after,
    now,
    repairAfterMs: runtime.repairAfterMs,
  });
  const plan = await withoutStaleProbe(runtime, planned, now);
  const next = await commitStep(runtime, id, state, plan);
  if (!next) return undefined;
  const following = next.step && drainMessage({ destination: id, step: next.step, after: plan.after });
  const [first] = plan.rows;
  const queue = first && queueFor(runtime.config, first.operation);
  const lane = first && plan.after && laneFor(runtime, listing, first);
  // Through a lane, it comes back only once the rows of the step before have gone, so no queue fills up.
  const throughLane = following && queue && lane;
  if (throughLane) await runtime.queues.send(queue, { ...following, group: lane });
  try {
    await release(runtime, id, listing, plan);
  } finally {
    // Any sooner, it could find rows that are yet to be deleted, and release them again.
    if (following && !throughLane) await runtime.queues.send(runtime.queues.workflows, following);
  }
  return undefined;
}

/** The forwarder drops a stale row without a word, and the next probe would wait until this one counts as lost. */
async function withoutStaleProbe(runtime: Runtime, plan: DrainPlan, now: number): Promise<DrainPlan> {
  const [row] = plan.rows;
  const isStale = plan.probe && row && !(await stageOfRow(runtime, row));
  return isStale ? { rows: [row], set: {}, nextAt: now } : plan;
}

/** Gives nothing when another step has taken this one's place. */
async function commitStep(
  runtime: Runtime,
  id: string,
  state: DestinationState,
  plan: DrainPlan,
): Promise<DestinationState | undefined> {
  const values = { step: state.step, holds: state.holds };
  const ended = { step: undefined, drainAt: undefined, dueAt: undefined };
  const commit = (at: number | undefined, text: string, set = plan.set): Promise<DestinationState | undefined> =>
    runtime.states.change(id, {
      set: { ...set, ...(at === undefined ? ended : nextStep(runtime, at)) },
      condition: { text, values },
    });
  if (!plan.sawAll) return commit(plan.nextAt, '#step = :step');

  // A stage that was held since the read counts on this step, which must then not end the drain or wait for long.
  const unchanged = state.holds === undefined ? 'attribute_not_exists(#holds)' : '#holds = :holds';
  const soon = Math.min(plan.nextAt ?? Number.POSITIVE_INFINITY, Date.now() + SECOND);
  return (
    (await commit(plan.nextAt, `#step = :step AND ${unchanged}`, { ...plan.set, ...plan.sawAll })) ??
    commit(soon, '#step = :step')
  );
}

function laneFor({ config }: Runtime, listing: Listing | undefined, { operation }: Row): string | undefined {
  const lanes = listing && lanesOf(config, listing, operation);
  return listing && lanes && laneGroup(listing.id, nextLane(listing.id, lanes));
}

/** A row is deleted only after its message exists. A crash between the two releases it twice, which the forwarder sees. */
async function release(
  runtime: Runtime,
  id: string,
  listing: Listing | undefined,
  { rows, probe }: DrainPlan,
): Promise<void> {
  for (const [queue, own] of Map.groupBy(rows, ({ operation }) => queueFor(runtime.config, operation))) {
    // The engine fails the stages of an operation that is gone.
    if (queue === undefined) continue;
    const messages = own.map((row) => ({
      body: releaseText(row, { attempts: row.attempts, probe }),
      group: laneFor(runtime, listing, row) ?? `held.${hash(id, row.key)}`,
    }));
    await runtime.queues.sendAll(queue, messages);
  }
  await removeFromBacklog(runtime, id, ...rows.map(({ key }) => key));
}
