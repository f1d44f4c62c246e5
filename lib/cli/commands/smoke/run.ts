import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../../contract/duration.ts';
import { RESULT_SCHEMA } from '../../../contract/schema-names.ts';
import { INLINE_BYTES } from '../../../runs/documents.ts';
import type { RunView, StageView } from '../../../runs/view.ts';
import { note } from '../../output.ts';
import { RUNS, type Session } from './call.ts';

export interface Manners {
  readonly timeoutMs: number;
  /** One failed attempt is enough to answer a stage. */
  readonly allowUndelivered?: boolean;
  /** A claim takes the project's oldest work, whichever run that belongs to. */
  readonly pulls: boolean;
}

/** "review" fires the example's second stage. The padding sends the result through S3. */
const RESULT = { decision: 'review', because: 'this is a smoke test', padding: 'x'.repeat(INLINE_BYTES) };
export const POLL_MS = 250;

/** Plays the worker of each of a run's stages, until the run has completed. */
export async function followRun(session: Session, runId: string, manners: Manners): Promise<void> {
  const { call, pass } = session;
  const { timeoutMs, allowUndelivered, pulls } = manners;
  const awaitsAnswer = ({ state, mode, attempts }: StageView): boolean =>
    state === 'dispatched' &&
    mode === 'callback' &&
    attempts.some(({ outcome }) => outcome === 'delivered' || allowUndelivered);
  for (const deadline = Date.now() + timeoutMs; ; await sleep(POLL_MS)) {
    const run = await call<RunView>(200, 'GET', `${RUNS}/${runId}`);
    if (run.state === 'completed') return pass(describe(run));
    if (run.state !== 'running') throw new Error(describe(run));
    if (Date.now() > deadline) {
      await call(200, 'POST', `${RUNS}/${runId}/cancel`).catch(() => note(`Run ${runId} could not be cancelled.`));
      throw new Error(`after ${formatDuration(timeoutMs)}, ${describe(run)}`);
    }
    for (const stage of run.stages.filter(({ held }) => pulls && held?.cause === 'pull')) await claim(session, stage);
    for (const stage of run.stages.filter(awaitsAnswer)) await answer(session, runId, stage);
  }
}

async function claim({ call, pass }: Session, { operation }: StageView): Promise<void> {
  const { claims } = await call<{ claims: unknown[] }>(200, 'POST', '/workflows/invocations/claim', { operation });
  if (claims.length > 0) pass(`a worker claimed ${operation} from its backlog`);
}

async function answer({ call, pass }: Session, runId: string, { operation, attempts }: StageView): Promise<void> {
  const delivered = attempts.some(({ outcome }) => outcome === 'delivered');
  pass(`the stack ${delivered ? `delivered ${operation}` : `tried ${operation}: ${attempts.at(-1)?.error}`}`);
  await call(200, 'POST', `${RUNS}/${runId}/stages/${operation}/heartbeat`, { progress: 0.5 });
  const body = { schema: RESULT_SCHEMA, stage: { operation }, result: RESULT };
  // A gateway that takes this for text would break its bytes.
  await call(202, 'POST', `${RUNS}/${runId}`, body, 'gzip');
  await call(200, 'POST', `${RUNS}/${runId}`, body);
  pass(`the callback took a heartbeat and a result in gzip for ${operation}, and recognised its plain repeat`);
}

function describe({ state, stages }: RunView): string {
  const lines = stages.map((stage) => {
    const error = stage.attempts.at(-1)?.error;
    const cause = ['failed', 'timedOut'].includes(stage.state)
      ? stage.reason
      : error && `its last delivery failed: ${error}`;
    return `${stage.operation} is ${stage.state}${cause ? ` (${cause})` : ''}`;
  });
  return `the run is ${state}: ${lines.join('; ')}`;
}
