import { SECOND } from '../contract/duration.ts';
import type { DestinationState } from '../store/destination-states.ts';
import type { Stores } from '../store/stores.ts';
import { startDrain } from './backlog.ts';

export const HEALTH_STATES = ['down', 'paused', 'healthy'] as const;

/** A destination's state as the API and the command line show it. Times are ISO 8601. */
export interface Health {
  state: (typeof HEALTH_STATES)[number];
  since: string | null;
  /** About how many stages wait in its backlog. */
  held: number;
  oldestHeldAt: string | null;
  lastDeliveredAt: string | null;
  /** When a worker last asked a pull destination for work. */
  lastClaimAt?: string;
  /** While it is down and holds its stages. */
  nextProbeAt?: string;
  /** The deliveries a second to which a 429 has slowed it. */
  slowedTo?: number;
  recentFailures: { at: string; runId: string; status?: number; error: string }[];
}

export function healthOf(state: DestinationState): Health {
  const iso = (time?: number): string | undefined => (time === undefined ? undefined : new Date(time).toISOString());
  const { pausedAt, downAt, upAt } = state;
  const held = Math.max(0, state.held ?? 0);
  return {
    state: pausedAt !== undefined ? 'paused' : downAt !== undefined ? 'down' : 'healthy',
    since: iso(pausedAt ?? downAt ?? upAt) ?? null,
    held,
    oldestHeldAt: (held > 0 && iso(state.oldestHeldAt)) || null,
    lastDeliveredAt: iso(state.lastDeliveredAt) ?? null,
    lastClaimAt: iso(state.lastClaimAt),
    nextProbeAt: held > 0 && downAt !== undefined && pausedAt === undefined ? iso(state.probeAt) : undefined,
    slowedTo: state.pace,
    recentFailures: state.recentFailures.map((failure) => ({ ...failure, at: new Date(failure.at).toISOString() })),
  };
}

/** Holds a destination's stages from now on. Pausing it again changes nothing. */
export async function pause({ states }: Stores, id: string): Promise<void> {
  await states.change(id, { set: { pausedAt: Date.now() }, condition: { text: 'attribute_not_exists(#pausedAt)' } });
}

export async function resume(stores: Stores, id: string): Promise<void> {
  const condition = { text: 'attribute_exists(#pausedAt)' };
  await stores.states.change(id, { set: { pausedAt: undefined, upAt: Date.now() }, condition });
  await tryNow(stores, id);
}

/** Has the backlog of a destination that was changed or deleted looked at, once every function's cache has the change. */
export function afterChange(stores: Stores, id: string): Promise<void> {
  return tryNow(stores, id, 6 * SECOND);
}

/** Ends every wait of a destination that is not paused: for the next probe, after a 429, and between attempts. */
export async function tryNow(stores: Stores, id: string, delayMs = 0): Promise<void> {
  const at = Date.now() + delayMs;
  const waits = {
    probes: undefined,
    probeAt: at,
    slowUntil: undefined,
    pace: undefined,
    bookedUntil: undefined,
  };
  await startDrain(stores, id, at, {
    set: { ...waits, hurriedAt: at },
    condition: { text: 'attribute_exists(#pk)' },
  });
}
