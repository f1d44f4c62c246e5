import type { VNode } from 'preact';
import { formatElapsed } from '../../../runs/words.ts';

const FULL = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'long' });

/** In the browser's zone, which it names. A stage may store a number that is no date. */
export function formatTime(time: string | number, format = FULL): string {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : format.format(date);
}

export function formatClock(time: string): string {
  return formatTime(time, CLOCK);
}

/** A place in a recording, as `1:05`. */
export function formatOffset(seconds: number): string {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, '0')}`;
}

export function formatAge(milliseconds: number): string {
  return milliseconds < 120_000 ? `${Math.max(0, Math.round(milliseconds / 1000))}s` : formatElapsed(milliseconds);
}

export function Ago({ time }: { time: string }): VNode {
  return <time dateTime={time} title={formatTime(time)}>{`${formatAge(Date.now() - Date.parse(time))} ago`}</time>;
}
