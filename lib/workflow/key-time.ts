import { DAY, SECOND } from '../contract/duration.ts';
import { TIME_FIELD } from './key-pattern.ts';

// The time in an object's key, as Unix milliseconds.

const MONTH = '(0[1-9]|1[0-2])';
const DATE = '(0[1-9]|[12]\\d|3[01])';
/** The orders in which recorders write a date, and then the hour. */
const CALENDAR = new RegExp(
  `^((20)?\\d\\d${MONTH}${DATE}|(${DATE}${MONTH}|${MONTH}${DATE})(20)?\\d\\d)([01]\\d|2[0-3])`,
);
const EARLIEST = Date.UTC(2000, 0);
/** How far a camera's clock may be ahead. */
const AHEAD = 365 * DAY;

/** Nothing for digits that read as a calendar's, and as no time at which this upload can have been recorded. */
export function unixTime(digits: string, uploadedAt: number): number | undefined {
  const time = digits.length <= 11 ? Number(digits) * SECOND : Number(digits.slice(0, 13));
  return (time < EARLIEST || time > uploadedAt + AHEAD) && CALENDAR.test(digits) ? undefined : time;
}

/** Adds up the texts that fitted `{time:…}` parts. Of a repeated field the last counts. Nothing for a date like 30 February. */
export function calendarTime(
  pieces: readonly { format: string; text: string }[],
  timeZone: string,
): number | undefined {
  const fields = pieces.flatMap(({ format, text }) =>
    Array.from(format.matchAll(TIME_FIELD), ({ 0: name, index }) => [
      name,
      Number(text.slice(index, index + name.length)),
    ]),
  );
  const { YYYY, MM, DD, HH = 0, mm = 0, ss = 0 } = Object.fromEntries(fields);
  const wall = Date.UTC(YYYY, MM - 1, DD, HH, mm, ss);
  if (new Date(wall).getUTCDate() !== DD) return undefined;
  // Where the clocks go back, an hour comes twice, and this is its first. One that they skip has the offset before it.
  const [before, after] = [wall - offsetAt(wall - DAY, timeZone), wall - offsetAt(wall + DAY, timeZone)];
  return [before, after].find((time) => time + offsetAt(time, timeZone) === wall) ?? before;
}

const formats = new Map<string, Intl.DateTimeFormat>();

function offsetAt(time: number, timeZone: string): number {
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  formats.set(timeZone, format);
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(time)) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60 * SECOND;
}
