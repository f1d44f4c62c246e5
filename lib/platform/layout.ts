import { hash, type Tenant } from '../contract/identities.ts';

// The names that the stack, the stores and stored data share. Changing one needs a migration.

/** Every item carries it as `v`. */
export const ITEM_FORMAT = 1;

export const TTL_ATTRIBUTE = 'ttl';

/** `listed` is `<time>#<id>`, so that both listings sort by time. */
export const INDEXES = {
  /** Sparse: only the runs that the engine must look at some day. */
  due: { name: 'due', partitionKey: 'dueShard', sortKey: 'dueAt' },
  byOwner: { name: 'byOwner', partitionKey: 'owner', sortKey: 'listed' },
  byRecording: { name: 'byRecording', partitionKey: 'recording', sortKey: 'listed' },
} as const;

/** The query for what is due in one shard, the longest due first. */
export function dueIn(
  shard: string,
  now: number,
): { index: string; where: { text: string; values: { shard: string; now: number } } } {
  return { index: INDEXES.due.name, where: { text: '#dueShard = :shard AND #dueAt <= :now', values: { shard, now } } };
}

/** What both listings project. */
export const LISTED_ATTRIBUTES = ['v', 'head', 'state', 'workflowId', 'endedAt', 'expiresAt'] as const;

/** A partition takes 1,000 writes a second. Raising this is safe; lowering it hides runs from the sweeper. */
export const DUE_SHARDS = 16;

/** The first key, which the data stack generates, for customers' secrets. Each ciphertext names the key that it is under. */
export const DESTINATION_KEY_ID = 'k1';

/** The secret of Secrets Manager that holds one name for handlers, beside the one that destinations share. */
export function handlerSecretId(sharedSecretId: string, name: string): string {
  return `${sharedSecretId}/${name}`;
}

/** Folders of the documents bucket. */
export const PREFIXES = { runs: 'runs/', blocks: 'blocks/', messages: 'messages/' } as const;

/** Unambiguous, and safe in item keys and object keys. */
export function tenantKey({ organisationId, projectId }: Tenant): string {
  return Buffer.from(`${organisationId}\0${projectId}`).toString('base64url');
}

/** The start of `listed` by which an index finds what is a project's, an organisation's or, when empty, anyone's. */
export function tenantPrefix({ organisationId, projectId }: Partial<Tenant>): string {
  return [organisationId, projectId].map((id) => (id === undefined ? '' : `${hash(id).slice(0, 24)}#`)).join('');
}

export function tenantFromKey(key: string): Tenant {
  const [organisationId = '', projectId = ''] = Buffer.from(key, 'base64url').toString().split('\0');
  return { organisationId, projectId };
}

export function sortableTime(milliseconds: number): string {
  return String(Math.max(0, milliseconds)).padStart(13, '0');
}
