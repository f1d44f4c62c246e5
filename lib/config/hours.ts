import * as z from 'zod';
import { oneOf, textLike } from '../input/scalars.ts';
import type { ScheduleDay } from '../workflow/definition.ts';

// `hours`, `days` and `timezone` are a short way to write a weekly schedule.

export const SECONDS_PER_DAY = 86_400;
const DAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'] as const;
const LONG_DAY = /^(sun|mon|tues|wednes|thurs|fri|satur)day$/;
const RANGE = /^\s*(\d\d?):([0-5]\d)\s*[-–]\s*(\d\d?):([0-5]\d)\s*$/;

type Segment = ScheduleDay['segments'][number];

export const daySchema = z.preprocess((value) => {
  const word = typeof value === 'string' ? value.trim().toLowerCase() : undefined;
  return word && LONG_DAY.test(word) ? word.slice(0, 3) : (word ?? value);
}, oneOf(DAYS));

export const hoursSchema = textLike(z.string()).transform((text, context): Segment => {
  const parts = RANGE.exec(text);
  const secondsAt = (index: number): number => Number(parts?.[index]) * 3600 + Number(parts?.[index + 1]) * 60;
  const [start, end] = [secondsAt(1), secondsAt(3)];
  if (start === end) context.addIssue({ code: 'custom', message: 'starts when it ends; remove it for the whole day' });
  else if (!(start < SECONDS_PER_DAY && end <= SECONDS_PER_DAY)) {
    context.addIssue({ code: 'custom', message: 'must be two times of the 24-hour clock, such as 22:00-06:00' });
  }
  return { start, end };
});

/** A night belongs to the day on which it starts. */
export function scheduleOf(
  { start, end }: Segment = { start: 0, end: SECONDS_PER_DAY },
  days: readonly (typeof DAYS)[number][],
  timezone: string,
): ScheduleDay[] {
  const startsOn = (day: number): boolean => days.length === 0 || days.some((name) => name === DAYS[day % 7]);
  const isNight = end < start;
  return DAYS.map((_, day) => ({
    day,
    enabled: true,
    timezone,
    segments: [
      ...(isNight && end > 0 && startsOn(day + 6) ? [{ start: 0, end }] : []),
      ...(startsOn(day) ? [{ start, end: isNight ? SECONDS_PER_DAY : end }] : []),
    ],
  })).filter(({ segments }) => segments.length > 0);
}
