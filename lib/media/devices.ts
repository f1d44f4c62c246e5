import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { SECOND } from '../contract/duration.ts';
import type { Device, DeviceSettings } from '../contract/hand-off.ts';
import type { Tenant } from '../contract/identities.ts';
import { tenantKey } from '../platform/layout.ts';
import type { Item, Key, Table } from '../platform/table.ts';

export type KnownDevice = DeviceSettings & { readonly deviceKey: string };

/** What a project has said of its devices. */
export interface Devices {
  get(tenant: Tenant, deviceKey: string): Promise<KnownDevice | undefined>;
  /** True if the device is new. */
  put(tenant: Tenant, device: KnownDevice): Promise<boolean>;
  /** False if there was none. */
  remove(tenant: Tenant, deviceKey: string): Promise<boolean>;
  /** In the order of their keys. */
  list(tenant: Tenant, page: { limit: number; after?: string }): Promise<{ devices: KnownDevice[]; more: boolean }>;
  /** A hand-off's device, with what it leaves out filled in. */
  complete(tenant: Tenant, device: Device): Promise<Device>;
}

/** It exists once any device has been stored. Until then no hand-off costs a read of its device. */
const IN_USE: Key = { pk: 'devices', sk: 'inUse' };
const UNUSED_MAX_AGE = 5 * SECOND;
/** For a read that was under way, and for clocks that differ. */
const MARGIN = SECOND;

export function createDevices(table: Table): Devices {
  const keyOf = (tenant: Tenant, deviceKey: string): Key => ({
    pk: `devices#${tenantKey(tenant)}`,
    sk: `key#${deviceKey}`,
  });
  const deviceIn = (item: Item): KnownDevice => JSON.parse(String(item.record));
  const inUse = new LRUCache<'inUse', boolean>({
    max: 1,
    ttl: UNUSED_MAX_AGE,
    async fetchMethod(_key, _stale, { options }) {
      const isUsed = (await table.get(IN_USE)) !== undefined;
      if (isUsed) options.ttl = 0;
      return isUsed;
    },
  });

  async function get(tenant: Tenant, deviceKey: string): Promise<KnownDevice | undefined> {
    const item = await table.get(keyOf(tenant, deviceKey));
    return item && deviceIn(item);
  }

  /** A deployment's first device waits until no instance can still believe that there is none. */
  async function announce(): Promise<void> {
    const known = await table.get(IN_USE);
    if (!known) await table.put({ ...IN_USE, at: Date.now() }, { text: 'attribute_not_exists(#pk)' });
    await sleep(Math.max(0, Number(known?.at ?? Date.now()) + UNUSED_MAX_AGE + MARGIN - Date.now()));
  }

  return {
    get,

    async put(tenant, device) {
      await announce();
      const item = { ...keyOf(tenant, device.deviceKey), tenant: tenantKey(tenant), record: JSON.stringify(device) };
      const isNew = await table.put(item, { text: 'attribute_not_exists(#pk)' });
      if (!isNew) await table.put(item);
      return isNew;
    },

    remove: (tenant, deviceKey) => table.remove(keyOf(tenant, deviceKey), { text: 'attribute_exists(#pk)' }),

    async list(tenant, { limit, after }) {
      const start = keyOf(tenant, after ?? '');
      const { items, next } = await table.query({ where: { text: '#pk = :pk AND #sk > :sk', values: start }, limit });
      return { devices: items.map(deviceIn), more: next !== undefined };
    },

    async complete(tenant, device) {
      const { deviceKey, deviceName, siteIds, groupIds } = device;
      if (deviceKey === undefined || (deviceName && siteIds?.length && groupIds?.length)) return device;
      const known = (await inUse.fetch('inUse')) ? await get(tenant, deviceKey) : undefined;
      // Hub writes an empty list for what it does not know.
      const given = Object.entries(device).filter(([, value]) => value?.length > 0);
      return known ? { ...device, ...known, ...Object.fromEntries(given) } : device;
    },
  };
}
