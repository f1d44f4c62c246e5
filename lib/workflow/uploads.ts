import { RE2JS } from 're2js';
import { SECOND } from '../contract/duration.ts';
import { type HandOff, parseHandOff } from '../contract/hand-off.ts';
import type { Upload } from '../contract/upload.ts';

export interface UploadRule {
  /** As it was written. */
  readonly pattern: string;
  /** The same for RE2, which never backtracks. Each placeholder is a named group. */
  readonly expression: string;
  readonly organisationId?: string;
  readonly projectId?: string;
}

/** Up to here a timestamp is in seconds. */
const SECONDS_DIGITS = 11;

const compiled = new Map<string, RE2JS>();

/** A folder's placeholder and an empty object are no recordings. */
export function isRecording({ key, size }: Pick<Upload, 'key' | 'size'>): boolean {
  return size > 0 && !key.endsWith('/');
}

/** The hand-off that an upload stands for, by the first rule that fits its key. */
export function handOffFor(
  rules: readonly UploadRule[],
  { key, size, eTag, time }: Omit<Upload, 'bucket'>,
): { rule: UploadRule; handOff: HandOff } | undefined {
  for (const rule of rules) {
    const found = placeholdersIn(key, rule);
    if (!found) continue;
    const { organisationId = rule.organisationId, projectId = rule.projectId, deviceKey, timestamp } = found;
    const at = timestamp ? Number(timestamp) * (timestamp.length > SECONDS_DIGITS ? 1 : SECOND) : time;
    const body = {
      key,
      recordingTimestamp: Math.floor(at / SECOND),
      user: { organisationId, projectId },
      device: { deviceKey },
      inputs: { upload: { size, eTag } },
    };
    return { rule, handOff: parseHandOff(JSON.stringify(body)) };
  }
  return undefined;
}

function placeholdersIn(key: string, { expression }: UploadRule): Record<string, string | undefined> | undefined {
  const program = compiled.get(expression) ?? RE2JS.compile(expression);
  compiled.set(expression, program);
  const matcher = program.matcher(key);
  if (!matcher.matches()) return undefined;
  return Object.fromEntries(Object.keys(program.namedGroups()).map((name) => [name, matcher.group(name) ?? undefined]));
}
