import type { VNode } from 'preact';
import type { RunView, StageView } from '../../../runs/view.ts';
import { holdUpOf } from '../../../runs/words.ts';
import { ALL_PROJECTS, coversSeveral, useShell } from '../frame/shell.ts';
import { Button } from '../ui/button.tsx';
import { type State, wordFor } from '../ui/state.tsx';
import { Ago } from '../ui/time.tsx';

interface Props {
  readonly run: RunView;
  readonly now: number;
  retry(operation: string): Promise<unknown>;
}

interface Finding {
  readonly tone: State;
  readonly verdict: string;
  readonly cause?: string;
}

const LIST = new Intl.ListFormat('en');

function hasFailed({ state }: StageView): boolean {
  return state === 'failed' || state === 'timedOut';
}

/** What an operator came for: each stage that has failed, or that holds the run up. */
export function Findings({ run, now, retry }: Props): VNode {
  const { can } = useShell();
  const mayManage = can('workflow-runs.manage');
  const retriable = run.stages.filter((stage) => hasFailed(stage) && run.state !== 'cancelled');
  return (
    <>
      {run.stages.map((stage) => {
        const { operation, heartbeat, state } = stage;
        const finding = findingOn(stage, now);
        return (
          finding && (
            <div key={operation} class="notice finding" data-state={finding.tone}>
              <p>
                <strong>{`${operation} ${finding.verdict}: `}</strong>
                {finding.cause}
              </p>
              {stage.held && can('destinations.read') && (
                <DestinationLink run={run} operation={operation} {...stage.held} />
              )}
              {finding.tone === 'dispatched' && state === 'dispatched' && heartbeat && (
                <Heartbeat operation={operation} {...heartbeat} />
              )}
              {mayManage && retriable.includes(stage) && (
                <Button id={`retry-${operation}`} label={`Retry ${operation}`} onPress={() => retry(operation)}>
                  Retry
                </Button>
              )}
            </div>
          )
        );
      })}
      {!mayManage && (run.state === 'running' || retriable.length > 0) && (
        <p id="read-only" class="muted">
          This token lacks the scope workflow-runs.manage, so it cannot retry or cancel.
        </p>
      )}
    </>
  );
}

function findingOn(stage: StageView, now: number): Finding | undefined {
  const { state, reason, round, held, takenUpBy } = stage;
  if (hasFailed(stage)) {
    const verdict = wordFor(state).toLowerCase();
    return takenUpBy
      ? { tone: 'skipped', verdict: `${verdict}, and ${LIST.format(takenUpBy)} took that up`, cause: reason }
      : { tone: state, verdict, cause: reason };
  }
  const holdUp = holdUpOf(stage, now);
  if (!holdUp) return undefined;
  if (held?.lastError && held.cause !== 'backOff')
    return { tone: 'held', verdict: 'is not delivered yet', cause: `${held.lastError}; ${holdUp}` };
  const last = stage.attempts.findLast((attempt) => attempt.round === round);
  if (last?.outcome === 'retrying')
    return { tone: 'retrying', verdict: 'is not delivered yet', cause: `${last.error}; ${holdUp}` };
  return { tone: held ? 'held' : state, verdict: held ? 'is not delivered yet' : 'is open', cause: holdUp };
}

/** Nothing where the stage waits at a destination that this token cannot open. */
function DestinationLink({
  run: { tenant },
  operation,
  destinationId,
  of,
}: { run: RunView; operation: string } & NonNullable<StageView['held']>): VNode | null {
  const { link, token } = useShell();
  if (of === 'file')
    return token.operator ? <a href={link(`/destinations/${destinationId}`, {}, null)}>Its destination</a> : null;
  if (of === 'organisation' && !coversSeveral(token)) return null;
  const owner = of === 'project' ? tenant : { ...tenant, projectId: ALL_PROJECTS };
  return <a href={link(`/destinations/${operation}`, {}, owner)}>Its destination</a>;
}

function Heartbeat({
  operation,
  at,
  progress,
  message,
}: NonNullable<StageView['heartbeat']> & { operation: string }): VNode {
  return (
    <p class="heartbeat">
      {progress !== undefined && <progress value={progress} aria-label={`Progress of ${operation}`} />}
      {message && <span>{message}</span>}
      <span class="muted">
        Last heartbeat <Ago time={at} />
      </span>
    </p>
  );
}
