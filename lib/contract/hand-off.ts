import * as z from 'zod/mini';
import { InputError } from './errors.ts';
import { ALL_PROJECTS, type Tenant, tenantOf } from './identities.ts';
import { assertNesting, isObject, isUnset, type Json, type JsonObject, parseJson } from './json.ts';
import { formatBytes, LIMITS } from './limits.ts';
import { isNumber, numberText } from './numbers.ts';
import { LAST_PLAUSIBLE_SECOND } from './time.ts';
import { anyObject, listOf, prepared, textUpTo, validate } from './validation.ts';

/** What opens runs. It is an allow-list: credentials and unknown fields do not get this far. */
export interface HandOff {
  readonly origin: 'automatic' | 'manual';
  /** The workflow, by id or key, of a manual launch. */
  readonly workflowId?: string;
  readonly sourceRef?: string;
  readonly key: string;
  readonly recordingTimestamp?: number;
  readonly traceId?: string;
  readonly tenant: Tenant;
  readonly device: Device;
  readonly inputs: JsonObject;
  readonly results: JsonObject;
}

export interface Device {
  readonly deviceKey?: string;
  readonly deviceName?: string;
  readonly provider?: string;
  readonly storageSolution?: string;
  readonly siteIds?: string[];
  readonly groupIds?: string[];
}

function unlessUnset<T extends z.core.$ZodType>(
  schema: T,
): z.ZodMiniOptional<z.ZodMiniPipe<z.ZodMiniTransform, z.ZodMiniOptional<T>>> {
  return z.optional(prepared((value) => (isUnset(value) ? undefined : value), z.optional(schema)));
}

/** Text that people also write without quotes when it is all digits. */
function identifier(bytes: number): z.ZodMiniType<string> {
  return prepared(
    (value) => (isNumber(value) ? numberText(value) : value),
    textUpTo(bytes).check(
      z.minLength(1),
      z.refine((text) => !text.includes('\0'), 'must not hold a NUL character'),
    ),
  );
}

const id = identifier(LIMITS.idBytes);
const optionalId = unlessUnset(id);
const optionalObject = unlessUnset(anyObject);

const unixSeconds = prepared(
  (value) => {
    const text = isNumber(value) ? numberText(value) : value;
    return typeof text === 'string' && /^\d[\d.e+]{0,30}$/i.test(text) ? Math.floor(Number(text)) : value;
  },
  z.number().check(z.gte(0), z.lte(LAST_PLAUSIBLE_SECOND, 'must be in Unix seconds; this looks like milliseconds')),
);

const ids = prepared(
  (value) => (Array.isArray(value) ? value.filter((entry) => !isUnset(entry)) : value),
  listOf(id).check(z.maxLength(LIMITS.siteIds)),
);
/** People type these, and no trigger would match an id with a stray space around it. */
const typedIds = prepared(
  (value) => (Array.isArray(value) ? value.map((entry) => (typeof entry === 'string' ? entry.trim() : entry)) : value),
  ids,
);

const user = unlessUnset(z.object({ organisationId: optionalId, projectId: optionalId }));

/** What can be stored of a device, to fill in its hand-offs. */
export const deviceSettingsSchema = z.object({
  deviceName: optionalId,
  siteIds: unlessUnset(typedIds),
  groupIds: unlessUnset(typedIds),
});

export type DeviceSettings = Pick<Device, keyof typeof deviceSettingsSchema.shape>;

export const handOffSchema = z.object({
  operation: unlessUnset(z.literal('event')),
  origin: unlessUnset(z.enum(['automatic', 'manual'])),
  workflowId: optionalId,
  sourceRef: optionalId,
  key: identifier(LIMITS.keyBytes),
  recordingTimestamp: unlessUnset(unixSeconds),
  traceId: optionalId,
  user,
  device: unlessUnset(
    z.object({
      deviceKey: optionalId,
      deviceName: optionalId,
      provider: optionalId,
      storageSolution: optionalId,
      siteIds: unlessUnset(ids),
      groupIds: unlessUnset(ids),
    }),
  ),
  inputs: optionalObject,
  results: optionalObject,
});

/**
 * Reads a hand-off. With `tenant`, the one that the hand-off names is ignored. `parsed` spares a caller that has
 * the text's value already from parsing it twice.
 */
export function parseHandOff(text: string, { tenant, parsed }: { tenant?: Tenant; parsed?: Json } = {}): HandOff {
  if (Buffer.byteLength(text) > LIMITS.handOffBytes) {
    const limit = formatBytes(LIMITS.handOffBytes);
    throw new InputError('too_large', `the hand-off is over the limit of ${limit}; pass large inputs by reference`);
  }
  assertNesting(text, 'the hand-off', LIMITS.nesting);
  const value = parsed ?? parseJson(text, 'the hand-off');
  if (!isObject(value)) throw new InputError('invalid_hand_off', 'the hand-off must be a JSON object');
  const fields = validate(handOffSchema, value, 'invalid_hand_off');
  const origin = fields.origin ?? 'automatic';
  if (origin === 'manual' && !fields.workflowId) {
    throw new InputError('invalid_hand_off', 'workflowId is missing; a manual hand-off names the workflow to launch');
  }
  return {
    origin,
    workflowId: origin === 'manual' ? fields.workflowId : undefined,
    sourceRef: fields.sourceRef,
    key: fields.key,
    recordingTimestamp: fields.recordingTimestamp || undefined,
    traceId: fields.traceId,
    tenant: tenant ?? oneProject(tenantFrom(value.user)),
    device: JSON.parse(JSON.stringify(fields.device ?? {})),
    inputs: fields.inputs ?? {},
    results: fields.results ?? {},
  };
}

export function tenantFrom(value: Json | undefined): Tenant {
  const named = validate(user, value, 'invalid_hand_off', 'user');
  const tenant = tenantOf(named?.organisationId, named?.projectId);
  if (!tenant) throw new InputError('invalid_hand_off', 'user.organisationId is missing; name the tenant');
  return tenant;
}

function oneProject(tenant: Tenant): Tenant {
  if (tenant.projectId === ALL_PROJECTS) {
    throw new InputError('invalid_hand_off', 'the project is "*", which stands for all; name one in user.projectId');
  }
  return tenant;
}
