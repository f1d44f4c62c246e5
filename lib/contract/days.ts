import { DAY } from './duration.ts';

/** The UTC day of a time, as `2026-09-24`. */
export function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

export function endOfDay(time: number): number {
  return (Math.floor(time / DAY) + 1) * DAY;
}

/** A day's usage is counted from its runs once it has ended, so their items stay until then, hidden if they have expired. */
export function countedBy(startedAt: number): number {
  return endOfDay(startedAt) + DAY;
}
