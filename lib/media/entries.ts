import { hash, type Tenant } from '../contract/identities.ts';
import { PREFIXES, tenantKey } from '../platform/layout.ts';
import type { Attributes, Item, Key } from '../platform/table.ts';
import { recordingKey } from '../runs/item.ts';

// All that is kept of a recording beyond its runs is an entry: an item of the recording's partition, with its objects
// in a folder of its own. Erasure, retention and the discarding of a replay work on entries of any kind.

/** A recording, named without its key. */
export interface Place {
  readonly tenant: Tenant;
  readonly recording: string;
}

export interface EntryItem extends Item {
  /** When its value was accepted. */
  readonly at?: number;
  /** When the hand-off of the run that wrote it was sent. An erasure takes what is not later than itself. */
  readonly since?: number;
  /** The label of the replay that wrote it. */
  readonly replay?: string;
  /** Set once any of its values has been an object. */
  readonly large?: number;
  readonly expiresAt?: number;
  /** Unix seconds. It outlives the runs that knew it. */
  readonly recordingTimestamp?: number;
}

export const ENTRY_PREFIX = 'media#';
export const EXPIRY_SHARDS = ['media0', 'media1', 'media2', 'media3'] as const;

export function placeOf(tenant: Tenant, key: string): Place {
  return { tenant, recording: recordingKey(tenant, key) };
}

export function entryKey({ recording }: Pick<Place, 'recording'>, id: string): Key {
  return { pk: ENTRY_PREFIX + recording, sk: id };
}

/** The sweeper deletes an entry, and not DynamoDB's TTL, which would leave its objects and its marker behind. */
export function expiryAttributes({ pk }: Key, at: number, retentionMs: number | undefined): Attributes {
  if (retentionMs === undefined) return { expiresAt: undefined, dueAt: undefined, dueShard: undefined };
  const dueShard = EXPIRY_SHARDS[Number.parseInt(pk.slice(-2), 16) % EXPIRY_SHARDS.length];
  return { expiresAt: at + retentionMs, dueAt: at + retentionMs, dueShard };
}

export function isExpired({ expiresAt }: Attributes, now: number): boolean {
  return expiresAt !== undefined && Number(expiresAt) <= now;
}

export function labelHash(label: string): string {
  return hash(label).slice(0, 16);
}

/** The folder of all a recording's objects, or of those of one replay. */
export function recordingFolder({ tenant, recording }: Place, replay?: string): string {
  const folder = `${PREFIXES.blocks}${hash(tenantKey(tenant)).slice(0, 32)}/${recording}/`;
  return replay === undefined ? folder : `${folder}${labelHash(replay)}/`;
}

export function entryFolder(place: Place, { sk, replay }: Pick<EntryItem, 'sk' | 'replay'>): string {
  return `${recordingFolder(place, replay)}${replay === undefined ? 'live/' : ''}${hash(sk).slice(0, 16)}/`;
}

/** Each value has a folder within its entry's, so that deleting an old one cannot hit one that is being written. */
export function valueFolder(place: Place, entry: Pick<EntryItem, 'sk' | 'replay' | 'at' | 'since'>): string {
  return `${entryFolder(place, entry)}${entry.since ?? entry.at ?? 0}.${entry.at ?? 0}/`;
}

/** The times in an object's key. Nothing for an object of release 0.2, which lies directly in its tenant's folder. */
export function timesOf(objectKey: string): { since: number; at: number } | undefined {
  const [, since, at] = /^(?:[^/]+\/){5}(\d+)\.(\d+)\//.exec(objectKey) ?? [];
  return since === undefined ? undefined : { since: Number(since), at: Number(at) };
}
