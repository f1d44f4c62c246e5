import { runFields, type Telemetry } from '../runtime/telemetry.ts';
import { hasEnded, hasFailed, type Run } from '../workflow/run.ts';

/** Logs and counts the outcomes that the request with this nonce wrote, and the run's end. */
export function reportChanges({ log, count }: Telemetry, before: Run | undefined, after: Run, nonce: string): void {
  for (const [index, stage] of after.stages.entries()) {
    if (!hasEnded(stage) || stage.by !== nonce || before?.stages[index]?.state === stage.state) continue;
    const fields = { ...runFields(after, stage.operation), state: stage.state };
    if (hasFailed(stage)) {
      count('StagesFailed');
      log.warn('stage failed', { ...fields, reason: stage.reason });
    } else if (after.state === 'running') {
      log.info('stage ended', fields);
    }
  }
  if (after.state === 'running' || before?.state === after.state) return;
  if (after.state === 'failed') count('RunsFailed');
  log.info('run ended', { ...runFields(after), state: after.state });
}
