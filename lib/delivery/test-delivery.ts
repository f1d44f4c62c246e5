import { bindingFor } from '../config/bindings.ts';
import { HOUR } from '../contract/duration.ts';
import { StageFailure } from '../contract/errors.ts';
import { executionIdOf, newTraceId } from '../contract/identities.ts';
import type { Invocation } from '../contract/invocation.ts';
import { type JsonObject, parseJson } from '../contract/json.ts';
import { INVOCATION_SCHEMA } from '../contract/schema-names.ts';
import type { Delivery } from '../destinations/core/transport.ts';
import { traceparentOf } from '../destinations/traceparent.ts';
import { PREFIXES } from '../platform/layout.ts';
import { stageOf } from '../workflow/run.ts';
import { isForwardedStage } from '../workflow/setbacks.ts';
import type { DeliveryBackend } from './backend.ts';
import { invocationBody } from './invocation.ts';
import { headersOf } from './terms.ts';
import type { TestRequest } from './testing.ts';

/** No tenant's folder has this name. */
const SAMPLE_KEY = `${PREFIXES.runs}sample/clip.mp4`;

/** A test has no `callback`, so nothing that its receiver does can change a run. */
export async function testDelivery(backend: DeliveryBackend, request: TestRequest): Promise<Delivery> {
  const { testId, video } = request;
  const real = await realInvocation(backend, request);
  const again = request.run?.again ? real : undefined;
  const invocation = again?.invocation ?? sampleOf(request, real?.invocation);
  const media = video === 'sample' ? { ...invocation.media, signedUrl: await sampleUrl(backend) } : invocation.media;
  const terms = {
    dispatchId: testId,
    recordedAt: again?.recordedAt ?? Math.floor(Date.now() / 1000),
    origin: 'manual',
  };
  return {
    executionId: invocation.executionId,
    webhookId: again ? testId : undefined,
    traceparent: traceparentOf(invocation.traceId ?? newTraceId()),
    body: Buffer.from(JSON.stringify({ ...invocation, media })),
    headers: { 'Stagewire-Test': 'true', ...headersOf(terms) },
  };
}

async function realInvocation(
  backend: DeliveryBackend,
  { run: wanted, tenant, operation }: TestRequest,
): Promise<{ invocation: Invocation; recordedAt: number } | undefined> {
  if (!wanted) return undefined;
  try {
    const run = await backend.runs.get({ runId: wanted.runId, tenant });
    const [stage, binding] = run ? [stageOf(run, operation), bindingFor(backend.config, run, operation)] : [];
    if (!run || !stage || !binding || !isForwardedStage(stage))
      throw new StageFailure('no_binding', 'that stage has no invocation to send');
    const body = await invocationBody(backend, run, stage, { binding, signs: wanted.signs === true });
    return { invocation: parseJson(String(body)) as JsonObject & Invocation, recordedAt: run.recordingTimestamp };
  } catch (error) {
    if (wanted.again || !(error instanceof StageFailure)) throw error;
    return undefined;
  }
}

function sampleOf({ testId, operation, tenant, fields }: TestRequest, real?: Invocation): Invocation {
  const run = { runId: testId, tenant: { ...tenant }, workflow: { id: 'test', name: 'test' } };
  return {
    ...{ schema: INVOCATION_SCHEMA, executionId: executionIdOf(run, operation), traceId: newTraceId(), ...run },
    stage: { operation },
    media: { key: 'test/sample.mp4' },
    device: { key: 'test', name: 'Test camera' },
    data: real?.data ?? (fields.length > 0 ? Object.fromEntries(fields.map((name) => [name, null])) : undefined),
  };
}

async function sampleUrl({ objects, documents }: DeliveryBackend): Promise<string> {
  await objects.put(documents.bucket, SAMPLE_KEY, (await import('./sample-clip.ts')).SAMPLE_CLIP, 'video/mp4');
  return objects.presign(documents.bucket, SAMPLE_KEY, HOUR);
}
