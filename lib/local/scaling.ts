import { MINUTE } from '../contract/duration.ts';

/** How many invocations an event source mapping may have under way. */
export interface Scale {
  readonly slots: number;
  readonly at: number;
}

export const FIRST_SLOTS = 5;
const GROWTH = 300 / MINUTE;
/** AWS does not say how quickly a mapping falls back. */
const DECLINE = 60 / MINUTE;

/** The scale at `now`, after `running` invocations were under way since it was last taken. It grows only when full. */
export function rescale({ slots, at }: Scale, running: number, most: number, now: number): Scale {
  const next =
    running >= Math.floor(slots)
      ? slots + (now - at) * GROWTH
      : Math.max(running + 1, FIRST_SLOTS, slots - (now - at) * DECLINE);
  return { slots: Math.min(most, next), at: now };
}
