import { decodeCursor, encodeCursor } from '../contract/cursors.ts';
import { MINUTE } from '../contract/duration.ts';
import { hash, type Tenant } from '../contract/identities.ts';
import { INDEXES, TTL_ATTRIBUTE, tenantPrefix } from '../platform/layout.ts';
import { type Attributes, type Item, type Key, pagesOf, type Query, type Table } from '../platform/table.ts';

// A destination has a partition of its own. What its tenant has set is the item `config`. Deleting it leaves that item
// without contents, so that its revision goes on counting and a purge still finds the partition.

export interface DestinationAddress {
  /** `projectId` is `*` for an organisation. */
  readonly tenant: Tenant;
  readonly operation: string;
}

/** Three JSON texts, of which the last is encrypted. */
export interface DestinationContents {
  /** What every function may know. */
  readonly head: string;
  /** What the API shows. */
  readonly shown: string;
  readonly sealed: string;
}

export interface DestinationItem {
  /** 0 for one that was never written. */
  readonly revision: number;
  /** The nonce of the last write. */
  readonly by?: string;
  readonly contents?: DestinationContents;
}

export interface Destinations {
  /** In the order of their ids. */
  get(ids: readonly string[]): Promise<DestinationItem[]>;
  /** Writes, or deletes, the revision after `seen`. False if there has been another write since. */
  commit(
    address: DestinationAddress,
    seen: DestinationItem,
    next: Pick<DestinationItem, 'by' | 'contents'>,
  ): Promise<boolean>;
  /** The heads of everyone's destinations, or of one organisation's or project's. The index lags behind the table. */
  list(
    within: Partial<Tenant>,
    page: { limit: number; cursor?: string },
  ): Promise<{ heads: string[]; nextCursor?: string }>;
  /** The ids of an organisation's or a project's destinations, the deleted ones too. */
  everSet(within: Partial<Tenant>): AsyncGenerator<{ id: string; deleted: boolean }>;
  /** Deletes a whole partition. */
  erase(id: string): Promise<void>;
  /** Counts a test against `subject`'s limit for a minute. False when that is used up. */
  countTest(subject: string, limit: number): Promise<boolean>;
  /** Keeps the report of a test, for the request that waits for it. */
  reportTest(testId: string, report: string): Promise<void>;
  testReport(testId: string): Promise<string | undefined>;
}

const PREFIX = 'dest#';
const CONFIG = 'config';
/** Not base64url, so no tenant has these keys. */
const OWNERS = { present: '#destinations', deleted: '#deleted-destinations' } as const;

export function storedDestinationId({ tenant, operation }: DestinationAddress): string {
  return hash('stored', tenant.organisationId, tenant.projectId, operation).slice(0, 24);
}

export function destinationPartition(id: string): string {
  return `${PREFIX}${id}`;
}

const keyOf = (id: string): Key => ({ pk: destinationPartition(id), sk: CONFIG });
const reportKey = (testId: string): Key => ({ pk: `test#${testId}`, sk: 'report' });
const soon = (): Attributes => ({ [TTL_ATTRIBUTE]: Math.ceil((Date.now() + 5 * MINUTE) / 1000) });

export function createDestinations(table: Table): Destinations {
  return {
    get: async (ids) => (await table.getAll(ids.map(keyOf))).map(fromItem),

    commit(address, { revision }, { by, contents }) {
      const id = storedDestinationId(address);
      const owner = contents ? OWNERS.present : OWNERS.deleted;
      const item = { ...keyOf(id), ...contents, by, owner, listed: `${tenantPrefix(address.tenant)}${id}` };
      const text = revision > 0 ? '#revision = :revision' : 'attribute_not_exists(#pk)';
      return table.put({ ...item, revision: revision + 1 }, { text, values: { revision } });
    },

    async list(within, { limit, cursor }) {
      const after = cursor === undefined ? undefined : startAfter(cursor, tenantPrefix(within));
      const { items, next } = await table.query({ ...listing(OWNERS.present, within), limit, after });
      const nextCursor = next && encodeCursor(String(next.listed));
      return { heads: items.map(({ head }) => String(head)), nextCursor };
    },

    async *everSet(within) {
      for (const owner of Object.values(OWNERS)) {
        for await (const items of pagesOf(table, listing(owner, within))) {
          yield* items.map(({ pk }) => ({ id: pk.slice(PREFIX.length), deleted: owner === OWNERS.deleted }));
        }
      }
    },

    async erase(id) {
      const where = { text: '#pk = :pk', values: { pk: destinationPartition(id) } };
      for await (const items of pagesOf(table, { where, limit: 25 })) {
        await Promise.all(items.filter(({ sk }) => sk !== CONFIG).map((item) => table.remove(item)));
      }
      // Last, because an interrupted purge finds the partition by it.
      await table.remove(keyOf(id));
      // A delivery that ended meanwhile still found the destination, and may have written its state again.
      await table.remove({ pk: destinationPartition(id), sk: 'state' });
    },

    async countTest(subject, limit) {
      const key = { pk: `tests#${hash(subject).slice(0, 32)}`, sk: 'count' };
      const values = { now: Date.now(), limit };
      const condition = { text: '#until > :now AND #count < :limit', values };
      const add = async (): Promise<boolean> =>
        Boolean(await table.update(key, { set: soon(), add: { count: 1 }, condition }));
      const start = (): Promise<boolean> =>
        table.put(
          { ...key, ...soon(), count: 1, until: values.now + MINUTE },
          { text: 'attribute_not_exists(#pk) OR #until <= :now', values },
        );
      return (await start()) || add();
    },

    async reportTest(testId, report) {
      await table.update(reportKey(testId), {
        set: { report, ...soon() },
        condition: { text: 'attribute_not_exists(#pk)' },
      });
    },

    testReport: async (testId) => (await table.get(reportKey(testId)))?.report as string | undefined,
  };
}

function fromItem(item: Item | undefined): DestinationItem {
  if (!item) return { revision: 0 };
  const { revision, by, head, shown, sealed } = item;
  const contents = head === undefined ? undefined : ({ head, shown, sealed } as DestinationContents);
  return { revision: Number(revision), by: by as string | undefined, contents };
}

function listing(owner: string, within: Partial<Tenant>): Query {
  const prefix = tenantPrefix(within);
  const text = prefix ? '#owner = :owner AND begins_with(#listed, :prefix)' : '#owner = :owner';
  return { index: INDEXES.byOwner.name, where: { text, values: { owner, prefix } } };
}

function startAfter(cursor: string, prefix: string): Attributes {
  const listed = decodeCursor(cursor, /^([0-9a-f]{24}#){2}[0-9a-f]{24}$/, prefix);
  return { ...keyOf(listed.slice(-24)), owner: OWNERS.present, listed };
}
