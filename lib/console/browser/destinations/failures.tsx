import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useShell } from '../frame/shell.ts';
import { Confirm } from '../ui/confirm.tsx';
import type { Values } from '../ui/form.tsx';
import { Card, counted } from '../ui/parts.tsx';
import { formatTime } from '../ui/time.tsx';
import type { Controls } from './destination.tsx';

const HOUR_MS = 3_600_000;
const REACHES = { 1: 'The last hour', 24: 'The last day', 168: 'The last week' };

export function Failures({ destination: { health, name }, mayManage, post }: Controls): VNode {
  const { can, link } = useShell();
  const [recovered, setRecovered] = useState('');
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
                {can('workflow-runs.read') ? (
                  <a href={link(`/runs/${runId}`)}>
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
        </div>
      )}
    </Card>
  );
}
