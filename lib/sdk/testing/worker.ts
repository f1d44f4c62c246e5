import { executionIdOf } from '../../contract/identities.ts';
import { parseResult } from '../../contract/result.ts';
import { INVOCATION_SCHEMA, RESULT_SCHEMA } from '../../contract/schema-names.ts';
import { stringifyNative } from '../native-json.ts';
import type { Invocation } from '../types.ts';
import { progressFlaw } from '../worker/heartbeats.ts';
import type { Progress, Provenance, WorkFunction } from '../worker/interfaces.ts';
import { readInvocation } from '../worker/invocation.ts';
import { resultText } from '../worker/result.ts';
import { judge } from './judge.ts';
import { SAMPLE_RUN } from './sample-run.ts';
import type { Tested } from './tested.ts';

/** Any fields of an invocation, or a whole one that was saved. */
export type InvocationSample = { readonly data?: object } & Readonly<Record<string, unknown>>;

export interface WorkerTest extends Provenance {
  /** Abort it to see what the work does when its stage ends. */
  readonly signal?: AbortSignal;
}

/** A valid invocation with these fields, as a worker reads it off the wire. */
export function sampleInvocation(fields: InvocationSample = {}): Invocation {
  const { runId, traceId, workflow, tenant, key, device } = SAMPLE_RUN;
  const invocation = {
    ...{ schema: INVOCATION_SCHEMA, executionId: executionIdOf(SAMPLE_RUN, 'test'), runId, traceId, workflow, tenant },
    ...{ stage: { operation: 'test' }, media: { key }, device: { key: device.deviceKey, name: device.deviceName } },
    callback: { url: `https://api.invalid/workflows/runs/${runId}`, method: 'POST', resultSchema: RESULT_SCHEMA },
    ...fields,
  };
  return readInvocation(Buffer.from(stringifyNative(invocation)));
}

/**
 * Runs a worker's function, once, on a sample invocation. Rejects with what it throws, or with why the API would
 * refuse its output.
 */
export async function testWorker(
  work: WorkFunction,
  sample: InvocationSample = {},
  {
    signal = new AbortController().signal,
    recordedAt = SAMPLE_RUN.recordingTimestamp,
    origin = 'automatic',
  }: WorkerTest = {},
): Promise<Tested & { readonly heartbeats: Progress[] }> {
  if (typeof work !== 'function') throw new TypeError('testWorker takes the function that createWorker is given');
  const invocation = sampleInvocation(sample);
  const { stage, tenant, media, device } = invocation;
  const heartbeats: Progress[] = [];
  const output = await work(invocation, {
    signal,
    recordedAt,
    origin,
    heartbeat: async (progress = {}) => void heartbeats.push(progress),
    signedUrl: async () =>
      media.signedUrl ?? Promise.reject(new Error('there is no signed URL: the sample has no media.signedUrl')),
  });
  const flaw = heartbeats.map(progressFlaw).find(Boolean);
  if (flaw) throw new RangeError(flaw);
  const posted = parseResult(resultText(stage.operation, output ?? undefined)).output;
  const run = { ...SAMPLE_RUN, tenant, key: media.key, device: { deviceKey: device?.key } };
  return { ...(await judge(JSON.stringify(posted), run)), heartbeats };
}
