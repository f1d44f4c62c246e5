import { isObject, type Json, type JsonObject, member } from '../../contract/json.ts';
import { formatPath } from '../../contract/validation.ts';
import { SCHEMAS } from '../providers/schemas.ts';
import { invalid, type Parsed, valueAt } from './definition.ts';

/** Secrets that prove nothing to whoever runs the host. */
const NOT_CREDENTIALS = new Set(['signingSecret', 'ca']);
/** Shown to every host of the destination. */
const TLS_IDENTITY = new Set(['clientCert', 'clientKey']);

/** RFC 7396. */
export function mergePatch(target: Json | undefined, patch: JsonObject): JsonObject {
  const merged = new Map(Object.entries(isObject(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, isObject(value) ? mergePatch(member(target, key), value) : value);
  }
  return Object.fromEntries(merged);
}

/** Secrets are write-only. Whoever could point them at a host of their own could read them. */
export function assertCredentialsStay(before: JsonObject, patch: JsonObject, after: Parsed): void {
  const { urls, broker } = SCHEMAS[after.destination.provider];
  const originAt = (document: JsonObject, path: readonly string[]): string | undefined =>
    URL.parse(String(valueAt(document, path)))?.origin;
  const moved = [
    ...urls.filter((path) => ![undefined, originAt(before, path)].includes(originAt(after.given, path))),
    ...Object.values(broker ?? {}).flatMap((key) => (before[key] === after.given[key] ? [] : [[key]])),
  ];
  for (const address of moved) {
    const section = address.slice(0, -1);
    const kept = Object.entries(after.sources).filter(([name, path]) => {
      const goesThere = TLS_IDENTITY.has(name) || section.every((step, index) => path[index] === step);
      return goesThere && !NOT_CREDENTIALS.has(name) && valueAt(patch, path) === undefined;
    });
    if (kept.length === 0) continue;
    const names = kept.map(([, path]) => formatPath(path)).join(', ');
    throw invalid(`${formatPath(address)} changes where credentials go; give ${names} again, or remove with null`);
  }
}

/** What the API adds when it shows a destination. */
const SHOWN_ONLY = [
  'id',
  'name',
  'operation',
  'tenant',
  'health',
  'secrets',
  'externalId',
  'trustPolicy',
  'createdAt',
  'updatedAt',
];

/** Undoes showing, for a body that was read from the API: it drops what that added, and puts back the secrets that `secrets` lists. */
export function unshown(
  body: JsonObject,
  stored: Pick<Parsed, 'given' | 'sources' | 'destination'> | undefined,
): JsonObject {
  const { secrets } = body;
  const given = Object.fromEntries(Object.entries(body).filter(([key]) => !SHOWN_ONLY.includes(key)));
  if (!stored || !Array.isArray(secrets) || stored.given.provider !== given.provider) return given;
  const at = (path: readonly string[]): JsonObject =>
    path.reduceRight<Json>((value, key) => ({ [key]: value }), valueAt(stored.given, path) as Json) as JsonObject;
  const hidden = Object.values(stored.sources).filter(
    (path) => secrets.includes(formatPath(path)) && valueAt(given, path) === undefined,
  );
  const queries = SCHEMAS[stored.destination.provider].urls.filter(
    (path) =>
      secrets.includes(`${formatPath(path)} query`) &&
      String(valueAt(stored.given, path)).replace(/[?#].*/s, '') === valueAt(given, path),
  );
  return [...hidden, ...queries].map(at).reduce<JsonObject>(mergePatch, given);
}
