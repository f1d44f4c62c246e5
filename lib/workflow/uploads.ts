import { SECOND } from '../contract/duration.ts';
import { InputError } from '../contract/errors.ts';
import { type HandOff, parseHandOff } from '../contract/hand-off.ts';
import { ALL_PROJECTS } from '../contract/identities.ts';
import { isUnset } from '../contract/json.ts';
import { quote } from '../contract/text.ts';
import type { Upload } from '../contract/upload.ts';
import { type Part, type Split, splitsOf } from './key-pattern.ts';
import { calendarTime, unixTime } from './key-time.ts';

export interface UploadRule {
  /** As it was written. */
  readonly pattern: string;
  readonly parts: readonly Part[];
  readonly organisationId?: string;
  readonly projectId?: string;
  readonly timezone?: string;
}

/** A placeholder that the key can fill in more than one way. The first is the one that counts. */
export interface Ambiguity {
  readonly name: string;
  readonly readings: readonly [string, string];
}

/** A key as the first rule that fits it reads it. */
export interface Reading {
  readonly rule: UploadRule;
  readonly ids: Readonly<Record<string, string | undefined>>;
  /** Unix milliseconds. */
  readonly recordedAt: number;
  readonly ambiguities: readonly Ambiguity[];
}

type Stored = Omit<Upload, 'bucket'>;

const TENANT_IDS = ['organisationId', 'projectId'];

/** A folder's placeholder and an empty object are no recordings. */
export function isRecording({ key, size }: Pick<Upload, 'key' | 'size'>): boolean {
  return size > 0 && !key.endsWith('/');
}

export function readKey(rules: readonly UploadRule[], upload: Stored): Reading | undefined {
  for (const rule of rules) {
    const reading = readBy(rule, upload);
    if (reading) return reading;
  }
  return undefined;
}

function readBy(rule: UploadRule, { key, time }: Stored): Reading | undefined {
  const { first, last } = splitsOf(rule.parts, key) ?? {};
  if (!first || !last) return undefined;
  const textIn = (split: Split, index: number): string => key.slice(split[index], split[index + 1]);
  const found = rule.parts.map((part, index) => ({
    ...part,
    text: textIn(first, index),
    other: first[index] === last[index] && first[index + 1] === last[index + 1] ? undefined : textIn(last, index),
  }));

  const timestamp = found.find(({ kind }) => kind === 'timestamp');
  const calendar = found.filter((part) => part.kind === 'time');
  let recordedAt: number | undefined = time;
  if (timestamp) recordedAt = unixTime(timestamp.text, time);
  else if (calendar.length > 0) recordedAt = calendarTime(calendar, rule.timezone ?? 'UTC');
  if (recordedAt === undefined) return undefined;

  const ids = Object.fromEntries(found.flatMap((part) => (part.kind === 'name' ? [[part.name, part.text]] : [])));
  const ambiguities = found.flatMap((part): Ambiguity[] =>
    part.other !== undefined && ['name', 'timestamp', 'time'].includes(part.kind)
      ? [{ name: part.kind === 'name' ? part.name : part.kind, readings: [part.text, part.other] }]
      : [],
  );
  return { rule, ids, recordedAt, ambiguities };
}

/** The hand-off that an upload stands for. Throws an InputError unless its key names exactly one valid tenant. */
export function handOffOf({ rule, ids, recordedAt, ambiguities }: Reading, { key, size, eTag }: Stored): HandOff {
  const doubt = ambiguities.find(({ name }) => TENANT_IDS.includes(name));
  if (doubt) {
    throw new InputError(
      'invalid_hand_off',
      `in the key ${quote(key)}, ${describeAmbiguity(doubt)}; give the id a step of the path to itself`,
    );
  }
  const invalid = TENANT_IDS.find((name) => ids[name] !== undefined && !isTenantId(ids[name]));
  if (invalid) {
    throw new InputError(
      'invalid_hand_off',
      `in the key ${quote(key)}, {${invalid}} is ${quote(ids[invalid] ?? '')}, which is no tenant's id`,
    );
  }
  const { organisationId = rule.organisationId, projectId = rule.projectId, deviceKey, siteId } = ids;
  const body = {
    key,
    recordingTimestamp: Math.floor(recordedAt / SECOND),
    user: { organisationId, projectId },
    device: { deviceKey, siteIds: siteId && [siteId] },
    inputs: { upload: { size, eTag } },
  };
  return parseHandOff(JSON.stringify(body));
}

/** `*` stands for all projects, and an id of zeros for none. */
export function isTenantId(id: string): boolean {
  return id !== ALL_PROJECTS && !isUnset(id);
}

export function describeAmbiguity({ name, readings }: Ambiguity): string {
  return `{${name}} can be read as ${readings.map(quote).join(' or as ')}`;
}
