import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseHandOff } from '../../contract/hand-off.ts';
import { executionIdOf } from '../../contract/identities.ts';
import { parseNative, stringifyNative } from '../native-json.ts';
import { channelOf } from '../output.ts';
import { openToolbox, type Toolbox } from '../stage-tools.ts';
import { STAGE_WORK, type StageFunction } from '../stage-work.ts';
import type { WorkflowRun } from '../types.ts';
import { judge } from './judge.ts';
import { SAMPLE_RUN } from './sample-run.ts';
import { testSources } from './sources.ts';
import type { StageTest } from './stage-test.ts';
import type { Tested } from './tested.ts';

/**
 * Runs what `defineStage` returned, once, on the run that a hand-off opens. The hand-off's `results` stand for earlier
 * stages, and its `key` and `user` may be left out. Rejects with what the handler throws, or with why its output
 * would fail the stage.
 */
export async function testStage(
  handler: (...args: never[]) => unknown,
  handOff: object = {},
  test: StageTest = {},
): Promise<Tested & { readonly logs: Record<string, unknown>[]; readonly artifacts: Record<string, Buffer> }> {
  const { operation = 'test', attempt = 1, signal = new AbortController().signal, previous, params = {} } = test;
  const work = (handler as { [STAGE_WORK]?: StageFunction } | undefined)?.[STAGE_WORK];
  if (!work) throw new TypeError('testStage takes the handler that defineStage returns');
  const { inputs, results, tenant, workflowId, ...given } = parseHandOff(
    stringifyNative({ key: SAMPLE_RUN.key, user: SAMPLE_RUN.tenant, ...handOff }),
  );
  const { runId, workflow } = SAMPLE_RUN;
  const { recordingTimestamp = SAMPLE_RUN.recordingTimestamp, traceId = SAMPLE_RUN.traceId } = given;
  const head = { ...SAMPLE_RUN, ...given, tenant, recordingTimestamp, traceId };
  const dispatch = {
    ...{ ...given, operation, runId, workflowId: workflow.id, workflowName: workflowId ?? workflow.name },
    ...{ recordingTimestamp, traceId, user: tenant, storage: { uri: 's3://media' }, inputs, results, previous, params },
  };
  const logs: Record<string, unknown>[] = [];
  const artifacts: Record<string, Buffer> = {};
  const { tools, close }: Toolbox = openToolbox(
    testSources({ ...test, operation }, artifacts, () => tools.recording()),
    { key: head.key, folderPrefix: () => join(tmpdir(), 'stagewire-stage-test-') },
  );
  try {
    const output = await work(parseNative(stringifyNative(dispatch)) as WorkflowRun, {
      ...tools,
      executionId: executionIdOf(head, operation),
      attempt,
      signal,
      log: (message, fields) => void logs.push({ message, ...fields }),
    });
    return { ...(await judge(stringifyNative(channelOf(output ?? undefined)), head)), logs, artifacts };
  } finally {
    await close();
  }
}
