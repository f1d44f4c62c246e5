import pLimit from 'p-limit';
import type { ArtifactField, Binding, Field } from '../config/config.ts';
import { describeReference } from '../contract/artifacts.ts';
import { StageFailure } from '../contract/errors.ts';
import { executionIdOf } from '../contract/identities.ts';
import type { Invocation } from '../contract/invocation.ts';
import { type Json, type JsonObject, membersOf, objectText, parseJson } from '../contract/json.ts';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import { INVOCATION_SCHEMA, RESULT_SCHEMA } from '../contract/schema-names.ts';
import { quote } from '../contract/text.ts';
import { dataBytes, readEach, resultsText, sourceOf } from '../runs/data.ts';
import { type DocumentReader, readingOnce } from '../runs/documents.ts';
import { plannedStage } from '../runs/plans.ts';
import { previousText } from '../runs/previous.ts';
import type { PathField, StageDefinition } from '../workflow/definition.ts';
import { factsOf } from '../workflow/facts.ts';
import { reaches, valuesAt } from '../workflow/paths.ts';
import type { EndedStage } from '../workflow/run.ts';
import { type Document, type OpenStage, type Run, type RunHead, resultsOf, sizeOf } from '../workflow/run.ts';
import type { DeliveryBackend } from './backend.ts';

/** What the allow-list is filled from, besides the run. */
export interface InvocationParts {
  readonly binding: Pick<Binding, 'operation' | 'fields'>;
  readonly planned?: Pick<StageDefinition, 'params' | 'fields'>;
  /** The results that the stage sees. */
  readonly results: ReadonlyMap<string, Document>;
  /** Present for a stage that waits for a callback. */
  readonly callbackBaseUrl?: string;
  readonly signedUrl?: string;
  /** A sequential stage's `previous`, as JSON text. */
  previous?(): Promise<string | undefined>;
  artifactUrl?(artifact: ArtifactField['artifact']): Promise<string | undefined>;
}

/** Building an invocation takes many times its size, so a batch's large ones take turns. Sending them does not. */
const inTurn = pLimit(1);

/** A stage's invocation, as it leaves now. Unless it `signs`, it has no URL of a recording or of an artifact. */
export function invocationBody(
  { runs, documents, objects, artifacts, mediaBucket }: DeliveryBackend,
  run: Run,
  stage: OpenStage | EndedStage,
  { binding, callbackBaseUrl, signs = true }: { binding: Binding; callbackBaseUrl?: string; signs?: boolean },
): Promise<Buffer> {
  // A long plan is an object, which is fetched only where it has a say.
  const needsPlan =
    run.workflow.owner || binding.fields.some((field) => 'path' in field && reaches(field.path, 'params'));
  const build = async (): Promise<Buffer> =>
    buildInvocation(readingOnce(documents), run, {
      binding,
      planned: needsPlan ? await plannedStage(documents, run, stage.operation) : undefined,
      results: resultsOf(run, stage.dispatch),
      callbackBaseUrl: stage.dispatch.mode === 'callback' ? callbackBaseUrl : undefined,
      signedUrl:
        signs && binding.includeSignedUrl
          ? await objects.presign(mediaBucket, run.key, binding.signedUrlTtlMs)
          : undefined,
      previous: () => previousText({ runs, documents }, run, stage),
      artifactUrl: async (artifact) =>
        signs
          ? artifacts.signedUrl(run, { ...artifact, replay: run.replay?.label }, binding.signedUrlTtlMs)
          : 'withheld: a signed URL takes the scope media.read',
    });
  return dataBytes(run, stage) > LIMITS.handOffBytes ? inTurn(build) : build();
}

/** Throws a StageFailure if a required field is missing, or the invocation is too large. */
export async function buildInvocation(documents: DocumentReader, run: Run, parts: InvocationParts): Promise<Buffer> {
  const { operation, fields: bound } = parts.binding;
  const added = parts.planned?.fields?.filter(({ name }) => !bound.some((field) => field.name === name));
  const fields = [...bound, ...(added ?? [])];
  const members = new Map(
    membersOf({ ...envelopeOf(run, operation, parts), data: fields.length > 0 ? {} : undefined }),
  );
  if (fields.length > 0) members.set('data', objectText(await fieldTexts(documents, run, fields, parts)));
  const body = Buffer.from(objectText(members));
  assertInvocationSize(body.length);
  return body;
}

/** With the binding's fields, the allow-list: what is not named here does not leave. */
function envelopeOf(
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
  fields: readonly Field[],
  { binding: { operation }, planned, results, previous, artifactUrl }: InvocationParts,
): Promise<[name: string, json: string][]> {
  const texts = new Map<string, string>();
  let bytes = 0;
  const add = (name: string, text: string): void => {
    bytes += Buffer.byteLength(text);
    assertInvocationSize(bytes);
    texts.set(name, text);
  };

  for (const { name, artifact } of fields.filter((field) => 'artifact' in field)) {
    const url = await artifactUrl?.(artifact);
    if (url !== undefined) add(name, JSON.stringify(url));
  }
  const { own = [], earlier = [] } = Object.groupBy(
    fields.filter((field) => 'path' in field),
    ({ path }) => (reaches(path, 'previous') ? 'earlier' : 'own'),
  );
  const before = earlier.length > 0 ? await previous?.() : undefined;
  const beforeFacts: JsonObject = before === undefined ? {} : { previous: parseJson(before) };
  for (const { name, path } of earlier) {
    const value = fieldValue(beforeFacts, path);
    if (value !== undefined) add(name, JSON.stringify(value));
  }

  // A field that takes all inputs or all results, as the default ones do, travels as text and is never parsed.
  const isWhole = ({ path }: PathField): boolean => path === 'inputs' || path === 'results';
  for (const { name, path } of own.filter(isWhole)) {
    if (path === 'results') assertInvocationSize([...results.values()].reduce((sum, each) => sum + sizeOf(each), 0));
    add(name, await (path === 'inputs' ? documents.read(run.inputs) : resultsText(documents, run, results)));
  }
  const parts = own.filter((field) => !isWhole(field));
  const readers = parts.map((field) => ({ ...field, source: sourceOf(run, results, field.path) }));
  await readEach(documents, readers, ({ name, path }, data) => {
    const value = fieldValue({ ...factsOf(run, operation, data), params: { ...planned?.params } }, path);
    if (value !== undefined) add(name, JSON.stringify(value));
  });

  return fields.flatMap((field) => {
    const { name, required } = field;
    const text = texts.get(name);
    if (text !== undefined) return [[name, text]];
    if (!required) return [];
    const lack =
      'path' in field ? `has no value at ${field.path}` : `has no artifact ${describeReference(field.artifact)}`;
    throw new StageFailure('missing_field', `the required field ${quote(name)} ${lack}`);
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
