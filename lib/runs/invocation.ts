import type { Binding, Field } from '../config/config.ts';
import { InputError } from '../contract/errors.ts';
import { executionIdOf } from '../contract/identities.ts';
import type { Invocation } from '../contract/invocation.ts';
import { type Json, type JsonObject, membersOf, objectText } from '../contract/json.ts';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import { INVOCATION_SCHEMA, RESULT_SCHEMA } from '../contract/schema-names.ts';
import { quote } from '../contract/text.ts';
import { factsOf, type RunData } from '../workflow/facts.ts';
import { valuesAt } from '../workflow/paths.ts';
import type { RunHead } from '../workflow/run.ts';

export interface InvocationParts {
  readonly run: RunHead;
  readonly binding: Binding;
  readonly data: RunData;
  /** Present for a stage that waits for a callback. */
  readonly callbackBaseUrl?: string;
  readonly signedUrl?: string;
}

/** The allow-list: what is not named here does not leave. Throws an InputError if a required field is missing. */
export function buildInvocation({ run, binding, data, callbackBaseUrl, signedUrl }: InvocationParts): Invocation {
  const { operation, fields } = binding;
  return {
    schema: INVOCATION_SCHEMA,
    executionId: executionIdOf(run, operation),
    runId: run.runId,
    traceId: run.traceId,
    workflow: { id: run.workflow.id, name: run.workflow.name },
    stage: { operation },
    tenant: { organisationId: run.tenant.organisationId, projectId: run.tenant.projectId },
    media: { key: run.key, signedUrl },
    device: { key: run.device.deviceKey, name: run.device.deviceName, siteIds: run.device.siteIds },
    data: fields.length > 0 ? selectFields(fields, factsOf(run, operation, data)) : undefined,
    callback:
      callbackBaseUrl === undefined
        ? undefined
        : { url: `${callbackBaseUrl}/workflows/runs/${run.runId}`, method: 'POST', resultSchema: RESULT_SCHEMA },
  };
}

function selectFields(fields: readonly Field[], facts: JsonObject): JsonObject {
  return Object.fromEntries(
    fields.flatMap(({ name, path, required }): [string, Json][] => {
      const value = fieldValue(facts, path);
      if (value !== undefined) return [[name, value]];
      if (!required) return [];
      throw new InputError('missing_field', `the required field ${quote(name)} has no value at ${path}`);
    }),
  );
}

/** A path with `*` gives a list, which is empty when the list that it fans out over is. */
function fieldValue(facts: JsonObject, path: string): Json | undefined {
  const values = valuesAt(facts, path);
  const steps = path.split('.');
  const fan = steps.indexOf('*');
  if (fan < 0) return values[0];
  const [list] = valuesAt(facts, steps.slice(0, fan).join('.'));
  return values.length > 0 || (Array.isArray(list) && list.length === 0) ? values : undefined;
}

/** `unparsed` has JSON text for some of the fields in `data`, which takes the place of their values. */
export function encodeInvocation(invocation: Invocation, unparsed: ReadonlyMap<string, string> = new Map()): Buffer {
  const members = new Map(membersOf({ ...invocation, data: invocation.data && {} }));
  if (invocation.data) members.set('data', objectText(new Map([...membersOf(invocation.data), ...unparsed])));
  const body = Buffer.from(objectText(members));
  assertInvocationSize(body.length);
  return body;
}

export function assertInvocationSize(bytes: number): void {
  if (bytes <= LIMITS.invocationBytes) return;
  throw new InputError(
    'too_large',
    `the invocation is over the limit of ${formatBytes(LIMITS.invocationBytes)}; narrow the binding's fields`,
  );
}
