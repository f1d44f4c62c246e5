import { setTimeout as sleep } from 'node:timers/promises';
import { Outage } from '../contract/errors.ts';

/** A write loses only to another that made progress, so a few tries are enough unless the run is very busy. */
const MAX_TRIES = 12;

/** Waits before the next try at a write that lost a race, or gives up. */
export async function pauseAfterConflict(tries: number): Promise<void> {
  if (tries >= MAX_TRIES) throw new Outage(`the item changed under ${tries} writes in a row`);
  if (tries > 1) await sleep(Math.random() * Math.min(250, 5 * 2 ** tries));
}
