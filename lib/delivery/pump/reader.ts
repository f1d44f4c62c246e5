import type { Backlog, Row } from '../rows.ts';
import { timeOf } from '../rows.ts';

const PAGE = 200;

/** Goes through a backlog, oldest first, a page at a time. It starts again from the top only when there is reason to. */
export interface Reader {
  /** Up to `count` rows whose time has come, and that `isTaken` does not rule out. */
  next(count: number, isTaken: (row: Row) => boolean): Promise<Row[]>;
  putBack(rows: readonly Row[]): void;
  /** A row may be ready at this time. */
  expect(time: number): void;
  /** A row that passes skip until this time is ready then. Its key does not say so, so no pass can find that out. */
  restUntil(time: number): void;
  /** When `next` may give something. */
  readonly nextAt: number;
  /** Its last pass found no row at all. */
  readonly isEmpty: boolean;
}

export function createReader(backlog: Backlog, id: string): Reader {
  let ready: Row[] = [];
  /** Where the pass goes on. */
  let after: string | undefined;
  let passAt = 0;
  let restedAt = 0;
  let foundNone = false;

  async function readPage(): Promise<void> {
    const isFirst = after === undefined;
    if (isFirst) passAt = restedAt > Date.now() ? restedAt : Number.POSITIVE_INFINITY;
    const page = await backlog.read(id, { after, limit: PAGE }).catch((error: unknown) => {
      passAt = 0;
      throw error;
    });
    const now = Date.now();
    const later = page.find(({ key }) => timeOf(key) > now);
    ready = later ? page.slice(0, page.indexOf(later)) : page;
    after = ready.length === PAGE ? ready.at(-1)?.key : undefined;
    foundNone = isFirst && page.length === 0;
    if (later) passAt = Math.min(passAt, timeOf(later.key));
  }

  return {
    async next(count, isTaken) {
      if (ready.length === 0 && this.nextAt <= Date.now()) await readPage();
      ready = ready.filter((row) => !isTaken(row));
      return ready.splice(0, count);
    },
    putBack: (rows) => void ready.unshift(...rows),
    expect(time) {
      passAt = Math.min(passAt, time);
    },
    restUntil(time) {
      [restedAt, passAt] = [Math.max(restedAt, time), Math.min(passAt, time)];
    },
    get nextAt() {
      return ready.length > 0 || after !== undefined ? 0 : passAt;
    },
    get isEmpty() {
      return foundNone && passAt === Number.POSITIVE_INFINITY;
    },
  };
}
