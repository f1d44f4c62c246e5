import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { AttemptView, RunView, StageView } from '../../../runs/view.ts';
import { formatElapsed } from '../../../runs/words.ts';
import { stringifyNative } from '../../../sdk/native-json.ts';
import type { Condition, Need } from '../../../workflow/definition.ts';
import type { Mode } from '../../../workflow/run.ts';
import { useShell } from '../frame/shell.ts';
import { Button } from '../ui/button.tsx';
import { Json } from '../ui/json.tsx';
import { Facts } from '../ui/parts.tsx';
import { Badge, StateLabel } from '../ui/state.tsx';
import { formatClock, formatTime } from '../ui/time.tsx';
import { nextStepOf, shownState } from './outlook.ts';

const MODES: Record<Mode, string> = {
  internal: 'internal stage',
  callback: "customer's worker, by callback",
  delivered: "customer's worker, on delivery",
  unbound: 'no binding',
};

const REASON_LABELS: Record<StageView['state'], string> = {
  waiting: 'Waits because',
  dispatched: 'Fired because',
  resolved: 'Fired because',
  skipped: 'Skipped because',
  failed: 'Failed because',
  timedOut: 'Ended because',
  cancelled: 'Ended because',
};

export function StageDetails({ run, stage, now }: { run: RunView; stage: StageView; now: number }): VNode {
  const { operation, state, reason, needs, needsMode, mode, round = 1, attempts } = stage;
  const { link } = useShell();
  return (
    <div id={`stage-${operation}`} class="stage stack" tabIndex={-1}>
      <div class="actions">
        <h3>{operation}</h3>
        <Badge state={shownState(stage)} />
        <span class="muted">
          {mode && MODES[mode]}
          {round > 1 && `, round ${round}`}
        </span>
      </div>
      <Facts
        rows={{
          [REASON_LABELS[state]]: reason,
          [needs.length > 1 ? `Needs ${needsMode} of` : 'Needs']: needs.length > 0 && <ul>{needs.map(needOf)}</ul>,
          'Previous clip': stage.previousRunId && (
            <a href={link(`/runs/${stage.previousRunId}`)}>{stage.previousRunId}</a>
          ),
          'Waits until': state === 'waiting' && stage.deadline && formatTime(Date.parse(stage.deadline)),
          'Taken up by': stage.takenUpBy?.join(', '),
          Destination: stage.destination,
          Attempts: attempts.length > 0 && <ol class="attempts">{attempts.map(attemptOf)}</ol>,
          Next: nextStepOf(stage, now),
          Execution: mode && <code>{stage.executionId}</code>,
        }}
      />
      {state === 'resolved' && <Result run={run} operation={operation} />}
    </div>
  );
}

function Result({ run, operation }: { run: RunView; operation: string }): VNode {
  const { api } = useShell();
  // A result never changes, and keeping the first copy spares laying it out again with each refresh.
  const [result, setResult] = useState(Object.hasOwn(run.results, operation) ? run.results[operation] : undefined);
  if (result !== undefined) return <Json id={`result-${operation}`} title="Result" value={result} />;
  const path = `workflows/runs/${run.runId}/stages/${encodeURIComponent(operation)}/result`;
  return (
    <Button id={`fetch-${operation}`} onPress={async () => setResult(await api(path))}>
      Load the result, which is large
    </Button>
  );
}

function conditionText(condition: Condition): string {
  const listed = (mode: string, members: readonly Condition[]): string =>
    `(${members.map(conditionText).join(mode === 'all' ? ' and ' : ' or ')})`;
  if ('conditions' in condition) return listed(condition.op, condition.conditions);
  const { path, op } = condition;
  if (op === 'anyMatch') return `${path} ${op} ${listed(condition.match.conditionMode, condition.match.conditions)}`;
  return `${path} ${op}${condition.value === undefined ? '' : ` ${stringifyNative(condition.value)}`}`;
}

function needOf({ operation, outcome, condition }: Need): VNode {
  return (
    <li>
      {operation &&
        `${outcome ? `the ${outcome === 'failed' ? 'failure' : 'skip'} of ` : ''}${operation}${condition ? ', with ' : ''}`}
      {condition && <code>{conditionText(condition)}</code>}
    </li>
  );
}

function attemptOf({ at, outcome, status, error, durationMs }: AttemptView): VNode {
  const answer = error ?? (status === undefined ? undefined : `HTTP ${status}`);
  return (
    <li data-state={outcome}>
      <b>
        <StateLabel state={outcome} />
      </b>
      {answer && `: ${answer}`}
      <span class="muted">{` · ${formatClock(at)} · ${formatElapsed(durationMs)}`}</span>
    </li>
  );
}
