import { hash } from './identities.ts';

const SUFFIX = '.fifo';
const DEAD_LETTER_SUFFIX = '-dlq.fifo';
const MAX_LENGTH = 80;

function fitted(stem: string, suffix: string): string {
  const room = MAX_LENGTH - suffix.length;
  return `${stem.length <= room ? stem : `${stem.slice(0, room - 9)}-${hash(stem).slice(0, 8)}`}${suffix}`;
}

/** Makes any name a valid FIFO queue name: at most 80 of `[A-Za-z0-9_-]`, counting `.fifo`. */
export function fifoName(name: string): string {
  return fitted(name.replace(/\.fifo$/, '').replace(/[^\w-]/g, '-'), SUFFIX);
}

/** Takes a name or a URL. */
export function isFifo(queue: string): boolean {
  return queue.endsWith(SUFFIX);
}

export function deadLetterName(queueName: string): string {
  return isFifo(queueName) ? fitted(queueName.slice(0, -SUFFIX.length), DEAD_LETTER_SUFFIX) : `${queueName}-dlq`;
}

/** The variable in which an internal stage finds its queue. */
export function queueVariable(operation: string): string {
  return `${operation.toUpperCase().replaceAll('-', '_')}_QUEUE`;
}
