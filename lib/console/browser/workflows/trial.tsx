import type { VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { Problem } from '../../../config/tenant-definition.ts';
import type { StageExplanation, WorkflowExplanation } from '../../../engine/explain.ts';
import { stringifyNative } from '../../../sdk/native-json.ts';
import type { RecordingView } from '../../../tenants/routes/explain.ts';
import type { Need } from '../../../workflow/definition.ts';
import { ApiError, sentenceOf } from '../api.ts';
import { useShell } from '../frame/shell.ts';
import { Diagram, type Node } from '../runs/graph.tsx';
import { Card } from '../ui/parts.tsx';
import { formatTime } from '../ui/time.tsx';
import { type Draft, isOn, needsOf } from './draft.ts';

const TYPING_PAUSE_MS = 400;

/** What the API says of a draft. */
export interface Trial {
  readonly explanation?: WorkflowExplanation & { readonly warnings: readonly Problem[] };
  readonly problems?: readonly Problem[];
  readonly error?: unknown;
}

/** Checks the draft whenever it rests. Without a recording it is tried on an empty one, for its problems alone. */
export function useTrial(draft: Draft, recording: RecordingView | undefined): Trial {
  const { api, can } = useShell();
  const [trial, setTrial] = useState<Trial>({});
  useLayoutEffect(() => {
    if (!can('workflows.manage')) return undefined;
    const request = new AbortController();
    const { signal } = request;
    const body = { definition: draft, ...(recording ? { key: recording.key } : { handOff: { key: 'example.mp4' } }) };
    const timer = setTimeout(async () => {
      const next = await api<Trial['explanation']>('workflows/explain', {
        method: 'POST',
        body,
        signal,
        ...(recording && { tenant: recording.tenant }),
      }).then(
        (explanation): Trial => ({ explanation }),
        (error: unknown): Trial =>
          error instanceof ApiError && error.problems ? { problems: error.problems } : { error },
      );
      if (!signal.aborted) setTrial(next);
    }, TYPING_PAUSE_MS);
    return () => {
      clearTimeout(timer);
      request.abort();
    };
  }, [stringifyNative(draft), recording]);
  return trial;
}

function outlookOf({ fires, waitsFor }: StageExplanation): string {
  if (fires) return 'Starts at once';
  return waitsFor.length > 0 ? `Waits for ${waitsFor.join(', ')}` : 'Does not start';
}

/** The steps as they stand, coloured by what they would do on the chosen recording. */
export function DraftGraph({ draft, explanation }: { draft: Draft; explanation?: WorkflowExplanation }): VNode {
  const nodes = (draft.stages ?? []).map((stage, index): Node => {
    const operation = String(stage.operation);
    const needs = needsOf(stage).map(({ condition, conditions, ...need }) => ({
      ...need,
      condition: { op: 'all', conditions: condition ? [condition] : (conditions ?? []) },
    }));
    const fired = explanation?.stages.find((each) => each.operation === operation)?.fires ?? false;
    const label = `Step ${index + 1}${isOn(stage.enabled) ? '' : ', off'}${fired ? ', starts' : ''}`;
    return { operation, needs: needs as Need[], state: fired ? 'dispatched' : 'waiting', label, fired };
  });
  const distinct = [...new Map(nodes.map((node) => [node.operation, node])).values()];
  return (
    <Card title="Graph">
      {nodes.length > 0 ? <Diagram stages={distinct} /> : <p class="muted">Steps appear here as you add them.</p>}
    </Card>
  );
}

interface Props {
  readonly trial: Trial;
  readonly recordings: readonly RecordingView[];
  readonly chosen: number;
  onChoose(index: number): void;
}

export function TrialCard({ trial: { explanation, problems, error }, recordings, chosen, onChoose }: Props): VNode {
  return (
    <Card title="Try it">
      {recordings.length === 0 ? (
        <p class="muted">Once a recording has come in, you can see here what this would do with it.</p>
      ) : (
        <label>
          On a recent recording. Nothing is sent.
          <select value={chosen} onChange={({ currentTarget }) => onChoose(Number(currentTarget.value))}>
            {recordings.map(({ key, device, recordingTimestamp }, index) => (
              <option
                key={index}
                value={index}
              >{`${device.deviceName || device.deviceKey || key}, ${formatTime(recordingTimestamp * 1000)}`}</option>
            ))}
          </select>
        </label>
      )}
      <div id="trial" class="stack" role="status">
        {error !== undefined && <p>{`It could not be tried. ${sentenceOf(error)}`}</p>}
        {problems && recordings.length > 0 && <p class="muted">It can be tried once its problems are mended.</p>}
        {explanation && recordings.length > 0 && (
          <>
            <p class="notice" data-state={explanation.triggered ? 'completed' : 'skipped'}>
              <strong>{explanation.triggered ? 'It would run: ' : 'It would not run: '}</strong>
              {`${explanation.reason}.`}
            </p>
            <ul class="entries">
              {(explanation.triggered ? explanation.stages : []).map((stage) => (
                <li key={stage.operation}>
                  <strong>{stage.operation}</strong> {outlookOf(stage)}
                  {stage.needs.length > 0 && stage.waitsFor.length === 0 && <p class="small muted">{stage.reason}</p>}
                </li>
              ))}
            </ul>
          </>
        )}
      </div>
    </Card>
  );
}
