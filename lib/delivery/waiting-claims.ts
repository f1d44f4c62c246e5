import { HOUR } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import { organisationShare, wholeOrganisation } from '../contract/identities.ts';
import { LIMITS } from '../contract/limits.ts';
import { ITEM_FORMAT, TTL_ATTRIBUTE, tenantKey } from '../platform/layout.ts';
import type { Table } from '../platform/table.ts';
import { shareKey } from './rosters.ts';

// A claim that waits keeps a function busy. So an organisation has a few places for those, as attributes of one item.

export interface WaitingClaims {
  /** Takes a place until that time, and gives the way to leave it. Nothing if all are taken. */
  enter(tenant: Tenant, until: number): Promise<AsyncDisposable | undefined>;
}

export function createWaitingClaims(table: Table): WaitingClaims {
  return {
    async enter(tenant, until) {
      const key = shareKey(organisationShare(tenant), 'claims');
      const [item, now] = [await table.get(key), Date.now()];
      // Claims that come together start at different places.
      const first = Math.floor(Math.random() * LIMITS.waitingClaims);
      const places = Array.from(
        { length: LIMITS.waitingClaims },
        (_, index) => `w${(first + index) % LIMITS.waitingClaims}`,
      );
      const own = {
        v: ITEM_FORMAT,
        tenant: tenantKey(wholeOrganisation(tenant)),
        [TTL_ATTRIBUTE]: Math.ceil((now + HOUR) / 1000),
      };
      for (const place of places.filter((name) => Number(item?.[name] ?? 0) <= now)) {
        const isVacant = { text: `NOT (#${place} > :now)`, values: { now } };
        if (!(await table.update(key, { set: { ...own, [place]: until }, condition: isVacant }))) continue;
        const leave = { set: { [place]: undefined }, condition: { text: `#${place} = :until`, values: { until } } };
        return {
          // A place that cannot be left is free when its time is up.
          async [Symbol.asyncDispose]() {
            if (Date.now() < until) await table.update(key, leave).catch(() => undefined);
          },
        };
      }
      return undefined;
    },
  };
}
