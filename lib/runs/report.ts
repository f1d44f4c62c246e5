import { runFields, type Telemetry } from '../platform/telemetry.ts';
import { hasEnded, hasFailed, isOpen, type Run } from '../workflow/run.ts';

/** Logs and counts what the request with this nonce wrote: the run's opening, outcomes, retries and the run's end. */
export function reportChanges({ log, count }: Telemetry, before: Run | undefined, after: Run, nonce: string): void {
  if (!before) {
    count('RunsOpened');
    log.debug('run opened', { ...runFields(after), workflow: after.workflow.name });
  }
  for (const [index, stage] of after.stages.entries()) {
    const was = before?.stages[index];
    if (was && hasFailed(was) && isOpen(stage) && stage.dispatch.by === nonce) {
      log.info('stage retried', runFields(after, stage.operation));
    }
    if (!hasEnded(stage) || stage.by !== nonce || was?.state === stage.state) continue;
    const fields = { ...runFields(after, stage.operation), state: stage.state };
    if (hasFailed(stage)) {
      count('StagesFailed');
      // A tenant chooses its own workflow's timeouts, and must not be able to ring the operator's alarm with them.
      const isTenants = after.workflow.owner && stage.state === 'timedOut';
      if (!isTenants && ['internal', 'unbound'].includes(stage.dispatch.mode)) count('OwnStagesFailed');
      log.warn('stage failed', { ...fields, reason: stage.reason });
    } else if (after.state === 'running') {
      log.info('stage ended', fields);
    }
  }
  if (after.endedBy !== nonce || before?.endedBy === nonce) return;
  if (after.state === 'failed') count('RunsFailed');
  log.info('run ended', { ...runFields(after), workflow: after.workflow.name, state: after.state });
}
