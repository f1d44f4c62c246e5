import pLimit from 'p-limit';
import { allOrFirstError } from '../contract/concurrency.ts';

/** Works on a few items at once. It rejects only when all have ended, as `allOrFirstError` does. */
export function inTurns<Item, Result>(
  atOnce: number,
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const inTurn = pLimit(atOnce);
  return allOrFirstError(items.map((item) => inTurn(work, item)));
}
