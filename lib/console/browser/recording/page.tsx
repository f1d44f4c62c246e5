import type { VNode } from 'preact';
import type { SummaryView } from '../../../runs/view.ts';
import type { RunPageView } from '../../../schemas/responses.ts';
import { useShell } from '../frame/shell.ts';
import { useResource } from '../hooks/resource.ts';
import { Form } from '../ui/form.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Card, Title } from '../ui/parts.tsx';
import { Badge } from '../ui/state.tsx';
import { Ago } from '../ui/time.tsx';
import { RecordingLayout } from './layout.tsx';
import type { Recording } from './media.ts';

const REFRESH_MS = 3000;
const IDLE_REFRESH_MS = 20_000;

interface Candidate {
  readonly recording: Recording;
  readonly runs: readonly SummaryView[];
}

/** `#/recording?key=…&at=<Unix seconds>`. A marker can belong to several recordings, so `key` may be repeated. */
export function RecordingPage(): VNode {
  const { address, link } = useShell();
  const keys = address.query.getAll('key');
  if (keys.length > 0)
    return <Moment key={address.hash} keys={keys} at={Number(address.query.get('at')) || undefined} />;
  return (
    <Form class="card stack narrow" submit="Open" onSubmit={({ key }) => location.assign(link('/recording', { key }))}>
      <Title>Open a recording</Title>
      <label>
        Its key in the media bucket
        <input name="key" required autocapitalize="off" />
      </label>
    </Form>
  );
}

function Moment({ keys, at }: { keys: readonly string[]; at?: number }): VNode {
  const { can, link } = useShell();
  const found = useResource<Candidate | undefined>(
    '',
    async ({ get }) => {
      const candidates = keys.map(async (key): Promise<Candidate> => {
        const { runs = [] } = can('workflow-runs.read')
          ? await get<RunPageView>('workflows/runs', { query: { key } })
          : {};
        // A manual launch that names no time takes its own, so the earliest is the nearest to the truth.
        return { recording: runs.toSorted((a, b) => a.recordingTimestamp - b.recordingTimestamp)[0] ?? { key }, runs };
      });
      return showing(await Promise.all(candidates), at);
    },
    { refreshAfter: (shown) => (shown?.runs.some(({ state }) => state === 'running') ? REFRESH_MS : IDLE_REFRESH_MS) },
  );
  return (
    <div class="stack">
      <Title>{found.value?.recording.key ?? 'Recording'}</Title>
      <Loaded from={found} what="The recording">
        {(candidate) => {
          if (!candidate) return undefined;
          const { recording, runs } = candidate;
          const startAt = at && recording.recordingTimestamp !== undefined ? at - recording.recordingTimestamp : 0;
          return (
            <RecordingLayout recording={recording} startAt={startAt} revision={JSON.stringify(runs)}>
              {keys.length > 1 && (
                <Card title="The marker's other recordings">
                  {keys
                    .filter((key) => key !== recording.key)
                    .map((key) => (
                      <a key={key} href={link('/recording', { key })}>
                        {key}
                      </a>
                    ))}
                </Card>
              )}
              {!can('media.read') && (
                <p class="notice" data-state="skipped">
                  This token lacks the scope media.read, so it cannot play the recording.
                </p>
              )}
              {can('workflow-runs.read') && (
                <Card title="Runs">
                  {runs.length === 0 && <p class="muted">No run on this recording is kept.</p>}
                  {runs.map(({ runId, workflow, state, startedAt }) => (
                    <p key={runId} class="actions">
                      <a class="grow" href={link(`/runs/${runId}`)}>
                        {workflow.name}
                      </a>
                      <Badge state={state} />
                      <Ago time={startedAt} />
                    </p>
                  ))}
                </Card>
              )}
            </RecordingLayout>
          );
        }}
      </Loaded>
    </div>
  );
}

/** The recording that began last before the moment, else the first to begin after it. */
function showing(candidates: readonly Candidate[], at = 0): Candidate | undefined {
  const startOf = ({ recording }: Candidate): number => recording.recordingTimestamp ?? Number.MAX_VALUE;
  const inOrder = candidates.toSorted((a, b) => startOf(a) - startOf(b));
  return inOrder.findLast((each) => startOf(each) <= at) ?? inOrder[0];
}
