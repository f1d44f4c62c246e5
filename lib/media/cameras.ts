import { DAY, SECOND } from '../contract/duration.ts';
import { hash, type Tenant } from '../contract/identities.ts';
import { pauseAfterConflict } from '../platform/conflicts.ts';
import { sortableTime, TTL_ATTRIBUTE, tenantKey } from '../platform/layout.ts';
import { type Expression, type Item, type Key, pagesOf, type Table } from '../platform/table.ts';
import type { RunHead, Turn } from '../workflow/run.ts';

// What one stage remembers of one camera is one partition. Its items point to runs, and hold no key and no result.

export interface Camera {
  readonly pk: string;
  readonly tenant: Tenant;
  readonly retentionMs: number;
}

export type Clip = Pick<RunHead, 'runId' | 'recordingTimestamp'>;

/** A stage's place in its camera's line. A retried stage has a new one, so a ticket that has ended never returns. */
export interface Ticket extends Clip {
  readonly since: number;
}

export interface Cameras {
  /** Returns the clip that has fired within the cooldown of this one, which is this one if no other had. */
  claimCooldown(camera: Camera, clip: Clip, cooldownMs: number): Promise<Clip>;
  /** Drops a clip's claim, as if it had not fired. */
  forgetCooldown(camera: Camera, clip: Clip): Promise<void>;
  join(camera: Camera, ticket: Ticket): Promise<void>;
  /** With `resolvedAt`, later clips find it among the `resolved`. */
  leave(camera: Camera, ticket: Ticket, resolvedAt?: number): Promise<void>;
  /** Who was last given the turn. */
  holder(camera: Camera): Promise<Ticket | undefined>;
  /** Gives the turn to the earliest recording in the line, unless `from` has lost it already. False if none waits. */
  passTurn(camera: Camera, from: Ticket | undefined): Promise<boolean>;
  /** The clips that resolved the stage, from this time of recording backwards. */
  resolved(camera: Camera, until: number): AsyncGenerator<Ticket>;
  /** The first few in the line. */
  nextInLine(camera: Camera): Promise<Ticket[]>;
  /** Takes it out of the line, and from among the `resolved`. */
  forgetTicket(camera: Camera, ticket: Ticket): Promise<void>;
}

/** A stage waits for 30 days at most, and is then open for as long. */
const LINE_LIFE = 61 * DAY;
/** However short the runs' retention, a clip may come this late and still meet its cooldown. */
const LATE_CLIP = 30 * DAY;

/** A replay has cameras of its own, by its label. */
export function cameraOf({ tenant, device, workflow, replay, retentionMs }: RunHead, operation: string): Camera {
  const id = hash(tenantKey(tenant), device.deviceKey ?? '', workflow.id, operation, replay?.label ?? '');
  return { pk: `camera#${id.slice(0, 32)}`, tenant, retentionMs };
}

export function ticketOf({ runId, recordingTimestamp }: Clip, { since }: Turn): Ticket {
  return { runId, recordingTimestamp, since };
}

export function createCameras(table: Table): Cameras {
  const put = (
    { pk, tenant }: Camera,
    sk: string,
    clip: Clip,
    until: number,
    condition?: Expression,
  ): Promise<boolean> =>
    table.put(
      { pk, sk, tenant: tenantKey(tenant), clip: textOf(clip), [TTL_ATTRIBUTE]: Math.ceil(until / SECOND) },
      condition,
    );

  return {
    // The claims are rows, apart from the last, which is in one item. A claimant files that one as a row and then
    // replaces it conditionally. So whoever wins has seen every claim before its own, in any order of recording.
    async claimCooldown(camera, { runId, recordingTimestamp }, cooldownMs) {
      const own = { runId, recordingTimestamp };
      const reach = Math.ceil(cooldownMs / SECOND) - 1;
      const until = Date.now() + Math.max(camera.retentionMs, LATE_CLIP) + cooldownMs;
      for (let tries = 1; ; await pauseAfterConflict(tries++)) {
        const last = clipIn(await table.get({ pk: camera.pk, sk: 'last' }));
        if (last && Math.abs(last.recordingTimestamp - recordingTimestamp) <= reach) return last;
        const where = between(camera, 'fired', recordingTimestamp - reach, recordingTimestamp + reach);
        const near = last && clipIn((await table.query({ where, limit: 1 })).items[0]);
        if (near) return near;
        if (last) await put(camera, rowOf('fired', last), last, until);
        if (await put(camera, 'last', own, until, still(last))) return own;
      }
    },

    async forgetCooldown(camera, { runId, recordingTimestamp }) {
      const clip = { runId, recordingTimestamp };
      await table.remove(keyOf(camera, 'fired', clip));
      // The item stays, since claimants compete on it, with a clip that is near no other.
      const nobody = { runId: hash(textOf(clip), String(Date.now())).slice(0, 24), recordingTimestamp: NEVER };
      await put(camera, 'last', nobody, Date.now() + Math.max(camera.retentionMs, LATE_CLIP), still(clip));
    },

    join: async (camera, ticket) => void (await put(camera, rowOf('waits', ticket), ticket, Date.now() + LINE_LIFE)),

    async leave(camera, ticket, resolvedAt) {
      if (resolvedAt !== undefined) await put(camera, rowOf('done', ticket), ticket, resolvedAt + camera.retentionMs);
      await table.remove(keyOf(camera, 'waits', ticket));
    },

    holder: async ({ pk }) => clipIn(await table.get({ pk, sk: 'turn' })),

    async passTurn(camera, from) {
      const next = clipIn((await table.query({ where: between(camera, 'waits'), limit: 1 })).items[0]);
      if (next) await put(camera, 'turn', next, Date.now() + LINE_LIFE, still(from));
      else if (from) await table.remove({ pk: camera.pk, sk: 'turn' }, still(from));
      return next !== undefined;
    },

    async *resolved(camera, until) {
      const where = between(camera, 'done', 0, until);
      for await (const items of pagesOf(table, { where, newestFirst: true, limit: 10 })) {
        for (const item of items) {
          // What lies behind an expired row has nearly always expired before it.
          if (Number(item[TTL_ATTRIBUTE]) * SECOND <= Date.now()) return;
          yield JSON.parse(String(item.clip));
        }
      }
    },

    nextInLine: async (camera) =>
      (await table.query({ where: between(camera, 'waits'), limit: 10 })).items.flatMap((item) => clipIn(item) ?? []),

    async forgetTicket(camera, ticket) {
      for (const row of ['waits', 'done'] as const) await table.remove(keyOf(camera, row, ticket));
    },
  };
}

type Row = 'fired' | 'waits' | 'done';

/** Later than any recording, by more than any cooldown. */
const NEVER = 10 ** 12;

function rowOf(row: Row, { recordingTimestamp, since = 0, runId }: Clip & Partial<Ticket>): string {
  return `${row}#${sortableTime(recordingTimestamp)}#${sortableTime(since)}#${runId}`;
}

function keyOf({ pk }: Camera, row: Row, clip: Clip): Key {
  return { pk, sk: rowOf(row, clip) };
}

function between({ pk }: Camera, row: Row, from = 0, to = NEVER): Expression {
  const values = { pk, from: `${row}#${sortableTime(from)}`, to: `${row}#${sortableTime(to + 1)}` };
  return { text: '#pk = :pk AND #sk BETWEEN :from AND :to', values };
}

function textOf({ runId, recordingTimestamp, since }: Clip & Partial<Ticket>): string {
  return JSON.stringify({ runId, recordingTimestamp, since });
}

function clipIn(item: Item | undefined): Ticket | undefined {
  return item && JSON.parse(String(item.clip));
}

function still(clip: Clip | undefined): Expression {
  return clip ? { text: '#clip = :clip', values: { clip: textOf(clip) } } : { text: 'attribute_not_exists(#pk)' };
}
