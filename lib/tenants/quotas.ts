import { LRUCache } from 'lru-cache';
import { endOfDay } from '../contract/days.ts';
import { DAY, SECOND } from '../contract/duration.ts';
import { Refusal } from '../contract/errors.ts';
import { ALL_PROJECTS, hash } from '../contract/identities.ts';
import { ITEM_FORMAT, TTL_ATTRIBUTE, tenantKey } from '../platform/layout.ts';
import type { Key, Table } from '../platform/table.ts';

/** What the operator allows an organisation, over all its projects. */
export interface Limits {
  readonly runsPerDay?: number;
  /** Runs opened in a second. */
  readonly rateLimit?: number;
  readonly destinations?: number;
  readonly suspended?: boolean;
}

export interface Quotas {
  get(organisationId: string): Promise<Limits>;
  /** Up to five seconds old. */
  recent(organisationId: string): Promise<Limits>;
  set(organisationId: string, limits: Limits): Promise<void>;
  /** Counts runs that are about to open, all or none. Throws if that would pass a limit. The rate goes by `sentAt`. */
  take(organisationId: string, limits: Limits, runs: number, times: Record<'now' | 'sentAt', number>): Promise<void>;
  /** Uncounts runs that another request turned out to have opened. */
  giveBack(organisationId: string, runs: number, now: number): Promise<void>;
}

export function limitsRuns({ runsPerDay, rateLimit, suspended }: Limits): boolean {
  return suspended === true || (runsPerDay ?? rateLimit) !== undefined;
}

const keyOf = (organisationId: string, sk: string): Key => ({ pk: `account#${hash(organisationId).slice(0, 32)}`, sk });
const ownerOf = (organisationId: string): string => tenantKey({ organisationId, projectId: ALL_PROJECTS });

export function createQuotas(table: Table): Quotas {
  const get = async (organisationId: string): Promise<Limits> =>
    JSON.parse(String((await table.get(keyOf(organisationId, 'limits')))?.limits ?? '{}'));
  const cache = new LRUCache<string, Limits>({
    max: 5000,
    ttl: 5 * SECOND,
    ttlResolution: 0,
    ignoreFetchAbort: true,
    fetchMethod: get,
  });

  /** Adds to the count of the stretch that ends at `until`, if that is at most `room` before. */
  async function count(
    organisationId: string,
    name: string,
    until: number,
    runs: number,
    room: number,
  ): Promise<boolean> {
    if (room < 0) return false;
    const set = {
      v: ITEM_FORMAT,
      tenant: ownerOf(organisationId),
      [TTL_ATTRIBUTE]: Math.ceil((Math.max(until, Date.now()) + DAY) / SECOND),
    };
    const condition = { text: 'NOT (#runs > :room)', values: { room } };
    return Boolean(await table.update(keyOf(organisationId, `${name}#${until}`), { set, add: { runs }, condition }));
  }

  return {
    get,
    recent: (organisationId) => cache.forceFetch(organisationId),

    async set(organisationId, limits) {
      // It names no tenant, so a purge leaves it, and a suspended organisation stays so.
      await table.put({
        ...keyOf(organisationId, 'limits'),
        limits: JSON.stringify(limits),
      });
      cache.delete(organisationId);
    },

    async take(organisationId, { runsPerDay, rateLimit, suspended }, runs, { now, sentAt }) {
      const refuse = (cause: string): never => {
        throw new Refusal('quota_exceeded', `the organisation ${cause}; no run was opened`);
      };
      if (suspended) refuse('is suspended by the operator');
      if (rateLimit !== undefined) {
        const seconds = Math.ceil(1 / rateLimit);
        const until = (Math.floor(sentAt / (seconds * SECOND)) + 1) * seconds * SECOND;
        // Rounded up, so that nothing under the limit is refused.
        // A hand-off with more workflows than the rate allows still gets a second to itself.
        const room = Math.max(0, Math.ceil(rateLimit * seconds) - runs);
        if (!(await count(organisationId, 'rate', until, runs, room)))
          refuse(`is past its limit of ${rateLimit} runs a second`);
      }
      if (runsPerDay !== undefined && !(await count(organisationId, 'day', endOfDay(now), runs, runsPerDay - runs))) {
        refuse(`has had its ${runsPerDay} runs of this UTC day`);
      }
    },

    giveBack: async (organisationId, runs, now) =>
      void (await count(organisationId, 'day', endOfDay(now), -runs, Number.MAX_SAFE_INTEGER)),
  };
}
