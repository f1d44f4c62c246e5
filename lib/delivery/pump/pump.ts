import { setTimeout as sleep } from 'node:timers/promises';
import { allOrFirstError } from '../../contract/concurrency.ts';
import { SECOND } from '../../contract/duration.ts';
import { LONGEST_WAIT } from '../policy.ts';
import type { Roster } from '../rosters.ts';
import type { DeliveryRuntime } from '../runtime.ts';
import type { Drain } from './drain.ts';
import { createDrain } from './drain.ts';
import { reportRetry } from './requests.ts';
import type { Turn } from './turn.ts';
import { EARLY, takeTurn } from './turn.ts';

// The pump of one share. It delivers the rows of all the destinations on its roster, many at once, and ends when none
// of them can move soon. A share has one pump at a time, so a customer's troubles cost one invocation at most.

/** How often it renews its lease, which is also how it learns of new rows. */
const TICK = SECOND;
/** While a request hangs, it does so more seldom. Only the share's own new rows wait for that. */
const SLOWEST_TICK = 4 * SECOND;

export async function pump(runtime: DeliveryRuntime, share: string, endsAt: number): Promise<void> {
  const turn = await takeTurn(runtime, share, endsAt);
  if (!turn) return;
  let drains = new Map<string, Drain>();
  let stirred = new AbortController();
  let renewedAt = Date.now();
  const slowest = Math.min(SLOWEST_TICK, runtime.repairAfterMs / 2);
  const renewAt = (): number => renewedAt + Math.max(TICK, Math.min(slowest, turn.load.waitedMs / 2));

  /** Has every drain do what it can, and gives the roster that they have acted on. */
  async function advanceAll(own: Turn): Promise<Roster> {
    if (Date.now() >= renewAt()) {
      renewedAt = Date.now();
      await own.renew();
    }
    const { roster } = own;
    const drainOf = (id: string): Drain => drains.get(id) ?? createDrain(runtime, own, id, () => stirred.abort());
    drains = new Map(roster.entries.keys().map((id) => [id, drainOf(id)]));
    if (!own.isLost) await Promise.all(roster.entries.entries().map(([id, entry]) => drains.get(id)?.advance(entry)));
    const left = roster.entries.entries().filter(([id]) => !drains.get(id)?.isDropped);
    return { ...roster, entries: new Map(left) };
  }

  const work = (): Promise<unknown>[] => [...drains.values()].flatMap((drain) => drain.work());
  while (!turn.isLost && Date.now() < endsAt - 5 * TICK) {
    stirred = new AbortController();
    let nextAt = Date.now() + TICK;
    try {
      const seen = await advanceAll(turn);
      const dueAt = Math.min(Date.now() + LONGEST_WAIT, ...drains.values().map((drain) => drain.nextAt));
      if (work().length === 0 && (turn.isOver || dueAt > Date.now() + EARLY)) {
        await allOrFirstError([...drains.values()].map((drain) => drain.save()));
        if (await turn.release(seen, dueAt)) return;
        renewedAt = 0;
      }
      nextAt = Math.min(dueAt, renewAt());
    } catch (error) {
      reportRetry(runtime, { share }, error);
    }
    await sleep(Math.max(0, nextAt - Date.now()), undefined, { signal: stirred.signal }).catch(() => undefined);
  }
  await Promise.all(work());
}
