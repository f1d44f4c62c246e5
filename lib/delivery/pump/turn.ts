import pLimit from 'p-limit';
import { MINUTE, SECOND } from '../../contract/duration.ts';
import { newNonce } from '../../contract/identities.ts';
import type { Load } from '../../platform/load.ts';
import { createLoad } from '../../platform/load.ts';
import type { DeliveryStores } from '../backend.ts';
import { wakePump } from '../backlog.ts';
import type { Roster } from '../rosters.ts';

// A pump's lease outlasts every request that it starts. So when another pump takes over, whether this one has crashed
// or is frozen, none of its requests is still open, and a destination's limits hold across the change.

/** One invocation's time as the pump of a share. */
export interface Turn {
  readonly share: string;
  readonly startedAt: number;
  /** As of the last renewal. */
  readonly roster: Roster;
  /** The last pump did not give its lease up. */
  readonly followsCrash: boolean;
  /** It has had its time, and lets other shares go first. */
  readonly isOver: boolean;
  /** Another pump has taken over. */
  readonly isLost: boolean;
  readonly load: Load;
  /** Extends the lease, and reads the roster. */
  renew(): Promise<void>;
  /** Until when a request with this timeout may start. Nothing if none may. */
  startBy(timeoutMs: number): Promise<number | undefined>;
  /** False if the roster has changed since `seen`, so that there is more to do. */
  release(seen: Roster, nextAt: number): Promise<boolean>;
}

export const TURN = MINUTE;
/** A wake comes up to a second early, since SQS counts whole seconds, and clocks differ. */
export const EARLY = 2 * SECOND;
const MARGIN = 10 * SECOND;

/** A pump that wakes early is billed while it waits. So its wake may be late by a twentieth of the wait, up to a second. */
export function latestWake(dueAt: number, now: number): number {
  return dueAt + Math.min(SECOND, Math.floor((dueAt - now) / 20));
}

/** Nothing if another pump is at work, or this wake has been replaced by a later one. */
export async function takeTurn(stores: DeliveryStores, share: string, endsAt: number): Promise<Turn | undefined> {
  const { rosters } = stores;
  const margin = Math.min(MARGIN, stores.repairAfterMs);
  const startedAt = Date.now();
  const holder = newNonce();
  let until = startedAt + 2 * margin;
  const free = await rosters.take(share, { holder, until }, 'free', startedAt + EARLY);
  const taken = free ?? (await rosters.take(share, { holder, until }, 'lapsed', startedAt + EARLY));
  if (!taken) return undefined;

  let longestTimeout = 0;
  let lastDeadline = 0;
  // A renewal that overtook another could shorten the lease.
  const inOrder = pLimit(1);
  const turn = {
    share,
    startedAt,
    roster: taken,
    followsCrash: !free,
    isLost: false,
    load: createLoad(),
    get isOver() {
      return Date.now() > startedAt + TURN;
    },

    renew: () =>
      inOrder(async () => {
        const next = Date.now() + longestTimeout + 2 * margin;
        const roster = await rosters.extend(share, { holder, until: next });
        if (roster) [turn.roster, until] = [roster, next];
        else turn.isLost = true;
      }),

    async startBy(timeoutMs: number) {
      const deadline = Date.now() + timeoutMs;
      // While its last requests end, a turn that is over still starts those that will end no later.
      if (!turn.isOver) lastDeadline = Math.max(lastDeadline, deadline);
      else if (turn.load.requests === 0 || deadline > lastDeadline) return undefined;
      longestTimeout = Math.max(longestTimeout, timeoutMs);
      if (deadline + margin > until) await turn.renew();
      return turn.isLost ? undefined : Math.min(until, endsAt - margin) - timeoutMs - margin / 4;
    },

    async release({ call, entries }: Roster, nextAt: number) {
      const wakeAt = entries.size > 0 ? latestWake(nextAt, Date.now()) : undefined;
      // A wake for this moment covers every notice, seen or not.
      const next = turn.isOver ? { wakeAt: Date.now() } : { call, wakeAt };
      if (!(await rosters.release(share, holder, next))) return false;
      turn.isLost = true;
      if (next.wakeAt !== undefined) await wakePump(stores, share, next.wakeAt);
      return true;
    },
  };
  return turn;
}
