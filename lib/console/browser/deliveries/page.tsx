import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { SECOND } from '../../../contract/duration.ts';
import type { DeliveryView } from '../../../delivery/log.ts';
import type { TestReport } from '../../../delivery/testing.ts';
import type { AttemptView } from '../../../runs/view.ts';
import { formatElapsed } from '../../../runs/words.ts';
import { Report } from '../destinations/delivery.tsx';
import { useShell } from '../frame/shell.ts';
import { useResource } from '../hooks/resource.ts';
import { Button } from '../ui/button.tsx';
import { useFilterValues } from '../ui/filters.tsx';
import { Json } from '../ui/json.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Card, Facts, Table, Title } from '../ui/parts.tsx';
import { Badge } from '../ui/state.tsx';
import { formatTime } from '../ui/time.tsx';
import { storyOf } from './log.tsx';

type Whole = DeliveryView & Record<'invocation' | 'output', object | null> & { omitted?: string[] };

const REFRESH_MS = 3 * SECOND;

/** One stage at one destination: each attempt, what was sent, and how it ended. */
export function DeliveryPage({ name, runId }: { name: string; runId: string }): VNode {
  const { api, can, link } = useShell();
  const query = useFilterValues(['projectId', 'stage']);
  const path = `destinations/${name}/deliveries/${runId}`;
  const resource = useResource<Whole>(JSON.stringify(query), ({ get }) => get(path, { query }), {
    refreshAfter: ({ state }) => (state === 'waiting' || state === 'delivered' ? REFRESH_MS : undefined),
  });
  const [report, setReport] = useState<TestReport>();
  const retry = (): Promise<unknown> => api(`${path}/retry`, { method: 'POST', query }).finally(resource.reload);
  const test = async (): Promise<void> =>
    setReport(await api(`destinations/${name}/test`, { method: 'POST', query, body: { runId } }));
  return (
    <div class="stack">
      <div class="stack heading">
        <a class="back" href={link(`/destinations/${name}/deliveries`)}>
          ← All deliveries
        </a>
        <div class="actions">
          <Title>{resource.value?.key ?? 'Delivery'}</Title>
          {resource.value && <Badge state={resource.value.state} />}
        </div>
      </div>
      <Loaded from={resource} what="The delivery">
        {(delivery) => {
          const { state, device, workflow, attempts, invocation, output, omitted, dispatchedAt, endedAt } = delivery;
          return (
            <div class="columns">
              <div class="stack">
                <Card title="What happened">
                  <p id="story">{storyOf(delivery)}</p>
                  <div class="actions">
                    {['failed', 'timedOut', 'skipped'].includes(state) && (
                      <Button kind="primary" onPress={retry}>
                        Retry
                      </Button>
                    )}
                    {invocation && <Button onPress={test}>Send again as a test</Button>}
                  </div>
                  <div id="test-report" role="status">
                    {report && <Report report={report} />}
                  </div>
                </Card>
                <Card title="Attempts">
                  {attempts.length === 0 ? (
                    <p class="muted">None.</p>
                  ) : (
                    <Table kind="attempts" columns={['When', 'Outcome', 'Answer']}>
                      {attempts.toReversed().map((attempt) => (
                        <Attempt key={attempt.at} {...attempt} />
                      ))}
                    </Table>
                  )}
                </Card>
                {(invocation ?? output ?? omitted) && (
                  <Card title="What was sent and returned">
                    {invocation && <Json id="invocation" title="Invocation" value={invocation} />}
                    {output && <Json id="output" title="Output" value={output} />}
                    {omitted && <p class="muted">{`Its ${omitted.join(' and ')} is too large to show.`}</p>}
                  </Card>
                )}
              </div>
              <div class="stack">
                <Card title="Details">
                  <Facts
                    rows={{
                      Run: can('workflow-runs.read') ? (
                        <a href={link(`/runs/${runId}`, {}, delivery)}>
                          <code>{runId}</code>
                        </a>
                      ) : (
                        <code>{runId}</code>
                      ),
                      Project: delivery.projectId,
                      Workflow: workflow.name,
                      Device: device.name ?? device.key,
                      Dispatched: state !== 'skipped' && formatTime(dispatchedAt),
                      Ended: endedAt && formatTime(endedAt),
                    }}
                  />
                </Card>
              </div>
            </div>
          );
        }}
      </Loaded>
    </div>
  );
}

function Attempt({ at, outcome, status, error, durationMs, free, round }: AttemptView): VNode {
  return (
    <tr>
      <td>
        {formatTime(at)}
        {round > 1 && <small>{`Retry ${round - 1}`}</small>}
      </td>
      <td>
        <Badge state={outcome} />
      </td>
      <td class="whole">
        {error ?? (status ? `HTTP ${status}` : 'Taken')}
        <small>{`${formatElapsed(durationMs)}${free ? ' · it spent no retry' : ''}`}</small>
      </td>
    </tr>
  );
}
