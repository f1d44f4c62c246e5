import { randomBytes } from 'node:crypto';
import { DAY, formatDuration, HOUR, parseDuration } from '../../contract/duration.ts';
import { InputError, Refusal } from '../../contract/errors.ts';
import { newNonce } from '../../contract/identities.ts';
import type { JsonObject } from '../../contract/json.ts';
import { LIMITS } from '../../contract/limits.ts';
import { assertOnly } from '../../contract/validation.ts';
import { pauseAfterConflict } from '../../platform/conflicts.ts';
import type { CachedSecret } from '../../platform/secrets.ts';
import { policyOf } from '../core/destination.ts';
import type { Home } from '../core/trust.ts';
import type { Headcount } from '../headcount.ts';
import { type Definition, seal, UNREADABLE, unseal } from '../sealing.ts';
import { type DestinationAddress, type Destinations, storedDestinationId } from '../store.ts';
import { noDestination, type StoredDestination, type StoredListing, storedFrom } from '../stored.ts';
import { invalid, isSigned, type Parsed, parseDefinition } from './definition.ts';
import { assertCredentialsStay, mergePatch, unshown } from './patch.ts';

// What a tenant does to its destination. This file brings in the schemas, so a function imports it on first use.

export interface ManageTools {
  readonly destinations: Destinations;
  readonly destinationKey: CachedSecret;
  readonly headcount: Headcount;
  readonly allowLoopback: boolean;
  readonly home: Home;
}

export interface Saved extends StoredDestination {
  readonly created: boolean;
  /** Present when this change made it. */
  readonly signingSecret?: string;
}

const DEFAULT_OVERLAP = 24 * HOUR;
const MAX_OVERLAP = 30 * DAY;

/** Replaces the destination. It keeps its signing secrets, unless the body has one. `quota` is the operator's limit on their number. */
export function putDestination(
  tools: ManageTools,
  address: DestinationAddress,
  body: JsonObject,
  quota?: number,
): Promise<Saved> {
  // As in the file, a key without a value counts as absent.
  const given = mergePatch({}, body);
  const replace: Change = (current, fresh) => {
    const revised = revise(
      tools,
      address,
      current,
      signed(unshown(given, current), current?.given.signingSecret ?? fresh),
    );
    if (current && given.secrets !== undefined) assertCredentialsStay(current.given, given, revised);
    return revised;
  };
  return save(tools, address, replace, quota);
}

export function patchDestination(tools: ManageTools, address: DestinationAddress, patch: JsonObject): Promise<Saved> {
  return save(tools, address, (current, fresh, exists) => {
    const { given } = required(current, exists, address);
    const merged = mergePatch(given, patch);
    if (patch.signingSecret === null && isSigned(merged.provider)) {
      throw invalid('signingSecret cannot be removed, because a webhook is always signed; rotate it instead');
    }
    // We made it, so a tenant that moves to another provider need not know to remove it.
    if (!isSigned(merged.provider) && patch.signingSecret === undefined) delete merged.signingSecret;
    const revised = revise(tools, address, current, signed(merged, fresh));
    assertCredentialsStay(given, patch, revised);
    return revised;
  });
}

/** Makes a new signing secret. The earlier ones go on signing, for `keepOldFor` at most. */
export function rotateSecret(tools: ManageTools, address: DestinationAddress, body: JsonObject): Promise<Saved> {
  const overlap = overlapIn(body);
  return save(tools, address, (current, fresh, exists) => {
    const { given, retired: earlier } = required(current, exists, address);
    if (!isSigned(given.provider)) throw new Refusal('not_signed', 'only a webhook has a signing secret');
    const now = Date.now();
    const retired = [{ secret: String(given.signingSecret), until: Number.POSITIVE_INFINITY }, ...earlier]
      .map(({ secret, until }) => ({ secret, until: Math.min(until, now + overlap) }))
      .filter(({ secret, until }) => until > now && secret !== fresh);
    if (retired.length > LIMITS.retiredSecrets) {
      throw new Refusal(
        'limit_reached',
        `the limit of ${LIMITS.retiredSecrets} old secrets still sign; wait, or rotate with keepOldFor 0s`,
      );
    }
    return { ...revise(tools, address, current, { ...given, signingSecret: fresh }), retired };
  });
}

export async function deleteDestination({ destinations }: ManageTools, address: DestinationAddress): Promise<void> {
  const by = newNonce();
  for (let tries = 1; ; await pauseAfterConflict(tries++)) {
    const [seen] = await destinations.get([storedDestinationId(address)]);
    if (seen?.by === by) return;
    if (!seen?.contents) throw noDestination(address.operation);
    if (await destinations.commit(address, seen, { by })) return;
  }
}

type Revised = Parsed & Definition;
/** `fresh` is a signing secret that it may use. `current` is missing, too, when what exists does not decrypt. */
type Change = (current: Definition | undefined, fresh: string, exists: boolean) => Revised;

/** Applies a change to the latest revision, again after each lost race, so that no write undoes another. */
async function save(tools: ManageTools, address: DestinationAddress, change: Change, quota?: number): Promise<Saved> {
  const { destinations, destinationKey } = tools;
  const id = storedDestinationId(address);
  const [by, fresh] = [newNonce(), `whsec_${randomBytes(32).toString('base64')}`];
  let saved: Saved | undefined;
  for (let tries = 1; ; await pauseAfterConflict(tries++)) {
    const [seen = { revision: 0 }] = await destinations.get([id]);
    // The SDK repeats a write whose answer was lost, and then reports the repeat's failed condition.
    if (saved && seen.by === by) return saved;
    const before = storedFrom(seen);
    const current = before && (await unseal(destinationKey, address, before.sealed));
    const { shown, ...definition } = change(current, fresh, before !== undefined);
    if (!before && !(await tools.headcount.admit(address, quota ?? LIMITS.destinations))) {
      throw new Refusal(
        quota === undefined ? 'limit_reached' : 'quota_exceeded',
        `the organisation has its limit of ${quota ?? LIMITS.destinations} destinations; delete one, or set one for the whole organisation`,
      );
    }
    const now = Date.now();
    const listing: StoredListing = {
      ...{ id, name: address.operation, provider: definition.destination.provider, tenant: address.tenant },
      ...policyOf(definition.destination),
      ...{ createdAt: before?.listing.createdAt ?? now, updatedAt: now },
    };
    const sealed = seal(await destinationKey.all(), address, definition);
    const signingSecret = definition.given.signingSecret === fresh ? fresh : undefined;
    saved = { listing, shown, sealed, created: !before, signingSecret };
    const contents = { head: JSON.stringify(listing), shown: JSON.stringify(shown), sealed };
    if (await destinations.commit(address, seen, { by, contents })) return saved;
  }
}

/** Old signing secrets stay for as long as the current one does. */
function revise(
  { allowLoopback, home }: ManageTools,
  { operation }: DestinationAddress,
  current: Definition | undefined,
  given: JsonObject,
): Revised {
  const kept = current && current.given.signingSecret === given.signingSecret ? current.retired : [];
  const retired = kept.filter(({ until }) => until > Date.now());
  return { ...parseDefinition(given, { operation, allowLoopback, home }), retired };
}

function signed(given: JsonObject, signingSecret: JsonObject[string]): JsonObject {
  return isSigned(given.provider) ? { signingSecret, ...given } : given;
}

function required(current: Definition | undefined, exists: boolean, { operation }: DestinationAddress): Definition {
  if (current) return current;
  throw exists ? invalid(`the destination cannot be changed: ${UNREADABLE}`) : noDestination(operation);
}

function overlapIn(body: JsonObject): number {
  assertOnly(body, ['keepOldFor']);
  const { keepOldFor } = body;
  if (keepOldFor === undefined || keepOldFor === null) return DEFAULT_OVERLAP;
  const overlap = typeof keepOldFor === 'object' ? undefined : parseDuration(String(keepOldFor));
  if (overlap !== undefined && overlap <= MAX_OVERLAP) return overlap;
  throw new InputError('invalid_request', `keepOldFor must be a duration from 0s to ${formatDuration(MAX_OVERLAP)}`);
}
