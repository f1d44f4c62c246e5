import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useShell } from '../frame/shell.ts';
import { Confirm } from '../ui/confirm.tsx';
import type { Values } from '../ui/form.tsx';
import { Card, counted } from '../ui/parts.tsx';
import { formatTime } from '../ui/time.tsx';
import type { Controls } from './controls.ts';

const HOUR_MS = 3_600_000;
const REACHES = { 1: 'The last hour', 24: 'The last day', 168: 'The last week' };

export function Failures({ name: step, destination: { health, name }, mayManage, post }: Controls): VNode {
  const { link } = useShell();
  const log = `/destinations/${step}/deliveries`;
  const [recovered, setRecovered] = useState('');
  const [hasRetried, setHasRetried] = useState(false);
  async function recover({ hours }: Values): Promise<void> {
    const since = new Date(Date.now() - Number(hours) * HOUR_MS).toISOString();
    let [total, cursor]: [number, string | undefined] = [0, undefined];
    setRecovered('');
    do {
      const page: { retried: number; nextCursor: string | null } = await post('recover', { since, cursor });
      total += page.retried;
      cursor = page.nextCursor ?? undefined;
      setRecovered(
        total > 0 || cursor
          ? `Retried ${counted(total, 'stage')}${cursor ? ' so far' : ''}.`
          : 'No stage failed in that time.',
      );
    } while (cursor);
    setHasRetried(total > 0);
  }
  return (
    <Card title="Recent failures">
      {health.recentFailures.length === 0 ? (
        <p class="muted">None.</p>
      ) : (
        <ul class="entries failures">
          {health.recentFailures.map(({ at, runId, error }) => (
            <li key={at + runId}>
              {error}
              <p class="muted small">
                {`${formatTime(at)} · run `}
                {mayManage ? (
                  <a href={link(`${log}/${runId}`)}>
                    <code>{runId}</code>
                  </a>
                ) : (
                  <code>{runId}</code>
                )}
              </p>
            </li>
          ))}
        </ul>
      )}
      {health.failed > 0 && (
        <p>
          {`${counted(health.failed, 'stage')} of the last day can be recovered. See those that `}
          <a href={link(log, { state: 'failed' })}>failed</a> or{' '}
          <a href={link(log, { state: 'timedOut' })}>timed out</a>.
        </p>
      )}
      {mayManage && (
        <div class="actions">
          <Confirm
            id="recover"
            action="Recover failed stages"
            question={`Send the failed stages of ${name} again?`}
            no="Not now"
            yes="Send them again"
            onConfirm={recover}
          >
            <p>Each stage that failed or timed out here is retried, under the same execution id.</p>
            <label>
              Those that failed in
              <select name="hours">
                {Object.entries(REACHES).map(([hours, text]) => (
                  <option key={hours} value={hours} selected={hours === '24'}>
                    {text}
                  </option>
                ))}
              </select>
            </label>
          </Confirm>
          <p id="recovered" role="status">
            {recovered}
          </p>
          {hasRetried && (
            <p id="recovery" class="muted">
              {`Now ${health.failed.toLocaleString()} failed and ${health.held.toLocaleString()} waiting. `}
              <a href={link(log)}>Follow them</a>
            </p>
          )}
        </div>
      )}
    </Card>
  );
}
