import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { SECOND } from '../../../contract/duration.ts';
import type { RunView } from '../../../runs/view.ts';
import { formatElapsed } from '../../../runs/words.ts';
import { isFinal } from '../api.ts';
import { useMessages, useShell } from '../frame/shell.ts';
import { useNow } from '../hooks/now.ts';
import { useResource } from '../hooks/resource.ts';
import { RecordingLayout } from '../recording/layout.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { Json } from '../ui/json.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Card, Facts, Title } from '../ui/parts.tsx';
import { Badge, wordFor } from '../ui/state.tsx';
import { formatTime } from '../ui/time.tsx';
import { Findings } from './findings.tsx';
import { Graph } from './graph.tsx';
import { listAddress } from './list.tsx';
import { StageDetails } from './stage.tsx';
import { Waterfall } from './waterfall.tsx';

const REFRESH_MS = 2 * SECOND;
/** A colleague may retry it. */
const ENDED_REFRESH_MS = 10 * SECOND;

function isChanging({ state, stages }: RunView): boolean {
  return state === 'running' || stages.some(({ storingBlocks }) => storingBlocks);
}

/** Shows a run, and follows it for as long as it changes. */
export function RunPage({ runId }: { runId: string }): VNode {
  const shell = useShell();
  const { alert, announce } = useMessages();
  const path = `workflows/runs/${runId}`;
  const resource = useResource<RunView>(runId, ({ get }) => get(path), {
    refreshAfter: (run) => (isChanging(run) ? REFRESH_MS : run.state === 'failed' ? ENDED_REFRESH_MS : undefined),
  });
  const { value: run, error } = resource;
  const now = useNow(run?.state === 'running' ? SECOND : undefined);

  const isRefused = !run && isFinal(error);
  useEffect(() => {
    if (isRefused) alert(error);
  }, [isRefused]);
  const shownState = useRef(run?.state);
  useEffect(() => {
    if (shownState.current && run) announce(`The run is now: ${wordFor(run.state)}`);
    shownState.current = run?.state;
  }, [run?.state]);

  const post = (action: string): Promise<unknown> =>
    shell.api(`${path}/${action}`, { method: 'POST' }).finally(resource.reload);
  return (
    <div class="stack">
      <div class="stack heading">
        <a id="back" class="back" href={listAddress(shell)}>
          ← All runs
        </a>
        <div class="actions">
          <Title>{run?.workflow.name ?? (isRefused ? 'This run cannot be shown' : 'Run')}</Title>
          {run && <Badge state={run.state} />}
          {run && (
            <span class="muted grow">
              {formatElapsed((run.endedAt ? Date.parse(run.endedAt) : now) - Date.parse(run.startedAt))}
            </span>
          )}
          {run?.state === 'running' && shell.can('workflow-runs.manage') && (
            <Confirm
              id="cancel"
              kind="danger"
              action="Cancel run"
              question={`Cancel this run of ${run.workflow.name}?`}
              no="Keep it running"
              yes="Yes, cancel it"
              onConfirm={() => post('cancel')}
            >
              <Facts rows={{ Run: <code>{runId}</code>, Recording: run.key }} />
              <p>Its open stages end, and a result that comes later is refused. A cancelled run cannot be retried.</p>
            </Confirm>
          )}
        </div>
      </div>
      {!isRefused && (
        <Loaded from={resource} what="The run">
          {(shown) => (
            <>
              <Findings
                run={shown}
                now={now}
                retry={(operation) => post(`stages/${encodeURIComponent(operation)}/retry`)}
              />
              <Body run={shown} now={now} />
            </>
          )}
        </Loaded>
      )}
    </div>
  );
}

function Body({ run, now }: { run: RunView; now: number }): VNode {
  // Blocks come only with a stage's result, and a recording's can be large, so they are not read with every refresh.
  const stored = run.stages.filter(({ state, storingBlocks }) => state === 'resolved' && !storingBlocks);
  const details = (
    <Card title="Details">
      <Facts
        rows={{
          Run: <code>{run.runId}</code>,
          Version: run.workflow.version && `${run.workflow.version} of the ${run.workflow.owner}'s own workflow`,
          Trace: <code>{run.traceId}</code>,
          Origin: [run.origin, run.sourceRef].filter(Boolean).join(', '),
          Started: formatTime(run.startedAt),
          Ended: run.endedAt && formatTime(run.endedAt),
        }}
      />
      <Json id="inputs" title="Inputs" value={run.inputs} />
    </Card>
  );
  return (
    <RecordingLayout recording={run} revision={stored.length} aside={details}>
      <Card title="Graph">
        <Graph stages={run.stages} />
      </Card>
      <Card title="Timeline">
        <Waterfall run={run} now={now} />
      </Card>
      <Card title="Stages">
        {run.stages.map((stage) => (
          <StageDetails key={stage.operation} run={run} stage={stage} now={now} />
        ))}
      </Card>
    </RecordingLayout>
  );
}
