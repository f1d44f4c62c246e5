import pLimit from 'p-limit';
import type { Binding, Field } from '../config/config.ts';
import { StageFailure } from '../contract/errors.ts';
import { executionIdOf } from '../contract/identities.ts';
import type { Invocation } from '../contract/invocation.ts';
import { type Json, type JsonObject, membersOf, objectText } from '../contract/json.ts';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import { INVOCATION_SCHEMA, RESULT_SCHEMA } from '../contract/schema-names.ts';
import { quote } from '../contract/text.ts';
import type { Runtime } from '../functions/runtime.ts';
import { dataBytes, readEach, resultsText, sourceOf } from '../runs/data.ts';
import { type DocumentReader, readingOnce } from '../runs/documents.ts';
import { factsOf } from '../workflow/facts.ts';
import { valuesAt } from '../workflow/paths.ts';
import { type Document, type OpenStage, type Run, type RunHead, resultsOf, sizeOf } from '../workflow/run.ts';

/** What the allow-list is filled from, besides the run. */
export interface InvocationParts {
  readonly binding: Pick<Binding, 'operation' | 'fields'>;
  /** The results that the stage sees. */
  readonly results: ReadonlyMap<string, Document>;
  /** Present for a stage that waits for a callback. */
  readonly callbackBaseUrl?: string;
  readonly signedUrl?: string;
}

/** Building an invocation takes many times its size, so a batch's large ones take turns. Sending them does not. */
const inTurn = pLimit(1);

/** An open stage's invocation, as it leaves now. */
export function invocationBody(
  { documents, objects, mediaBucket }: Runtime,
  run: Run,
  stage: OpenStage,
  { binding, callbackBaseUrl }: { binding: Binding; callbackBaseUrl: string },
): Promise<Buffer> {
  const build = async (): Promise<Buffer> =>
    buildInvocation(readingOnce(documents), run, {
      binding,
      results: resultsOf(run, stage.dispatch),
      callbackBaseUrl: stage.dispatch.mode === 'callback' ? callbackBaseUrl : undefined,
      signedUrl: binding.includeSignedUrl
        ? await objects.presign(mediaBucket, run.key, binding.signedUrlTtlMs)
        : undefined,
    });
  return dataBytes(run, stage) > LIMITS.handOffBytes ? inTurn(build) : build();
}

/** Throws a StageFailure if a required field is missing, or the invocation is too large. */
export async function buildInvocation(documents: DocumentReader, run: Run, parts: InvocationParts): Promise<Buffer> {
  const { operation, fields } = parts.binding;
  const members = new Map(
    membersOf({ ...envelopeOf(run, operation, parts), data: fields.length > 0 ? {} : undefined }),
  );
  if (fields.length > 0) members.set('data', objectText(await fieldTexts(documents, run, parts)));
  const body = Buffer.from(objectText(members));
  assertInvocationSize(body.length);
  return body;
}

/** With the binding's fields, the allow-list: what is not named here does not leave. */
export function envelopeOf(
  run: RunHead,
  operation: string,
  { callbackBaseUrl, signedUrl }: Pick<InvocationParts, 'callbackBaseUrl' | 'signedUrl'>,
): Invocation {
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
    data: undefined,
    callback:
      callbackBaseUrl === undefined
        ? undefined
        : { url: `${callbackBaseUrl}/workflows/runs/${run.runId}`, method: 'POST', resultSchema: RESULT_SCHEMA },
  };
}

/** Each field that has a value, as JSON text. It refuses as soon as they are bound to be too large. */
async function fieldTexts(
  documents: DocumentReader,
  run: Run,
  { binding: { operation, fields }, results }: InvocationParts,
): Promise<[name: string, json: string][]> {
  const texts = new Map<string, string>();
  let bytes = 0;
  const add = (name: string, text: string): void => {
    bytes += Buffer.byteLength(text);
    assertInvocationSize(bytes);
    texts.set(name, text);
  };

  // A field that takes all inputs or all results, as the default ones do, travels as text and is never parsed.
  const isWhole = ({ path }: Field): boolean => path === 'inputs' || path === 'results';
  for (const { name, path } of fields.filter(isWhole)) {
    if (path === 'results') assertInvocationSize([...results.values()].reduce((sum, each) => sum + sizeOf(each), 0));
    add(name, await (path === 'inputs' ? documents.read(run.inputs) : resultsText(documents, run, results)));
  }
  const parts = fields.filter((field) => !isWhole(field));
  const readers = parts.map((field) => ({ ...field, source: sourceOf(run, results, field.path) }));
  await readEach(documents, readers, ({ name, path }, data) => {
    const value = fieldValue(factsOf(run, operation, data), path);
    if (value !== undefined) add(name, JSON.stringify(value));
  });

  return fields.flatMap(({ name, path, required }) => {
    const text = texts.get(name);
    if (text !== undefined) return [[name, text]];
    if (!required) return [];
    throw new StageFailure('missing_field', `the required field ${quote(name)} has no value at ${path}`);
  });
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

function assertInvocationSize(bytes: number): void {
  if (bytes <= LIMITS.invocationBytes) return;
  throw new StageFailure(
    'too_large',
    `the invocation is over the limit of ${formatBytes(LIMITS.invocationBytes)}; narrow the binding's fields`,
  );
}
