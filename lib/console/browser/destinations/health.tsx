import type { VNode } from 'preact';
import type { ViewWithHealth } from '../../../delivery/destination-view.ts';
import { counted, Facts } from '../ui/parts.tsx';
import { Ago, formatAge, formatTime } from '../ui/time.tsx';

export function HealthNotice({ destination: { health, whenDown } }: { destination: ViewWithHealth }): VNode | null {
  const { state, since, recentFailures } = health;
  if (state === 'healthy') return null;
  const outlook =
    state === 'paused'
      ? 'Its stages are held until it is resumed, or until they time out.'
      : whenDown === 'hold'
        ? 'Its stages are held, and are delivered as soon as it answers again.'
        : 'Each stage spends its retries and then fails. Recover them once it is back.';
  return (
    <p class="notice" data-state={state}>
      <strong>{`${state === 'down' ? 'Down' : 'Paused'}${since ? ` since ${formatTime(since)}` : ''}`}</strong>
      {state === 'down' && recentFailures[0] && `: ${recentFailures[0].error}`}
      {`. ${outlook}`}
    </p>
  );
}

export function HealthFacts({ destination: { health, provider } }: { destination: ViewWithHealth }): VNode | null {
  const { held, oldestHeldAt, lastDeliveredAt, lastClaimAt, nextProbeAt, slowedTo } = health;
  const oldest = oldestHeldAt ? `, the oldest for ${formatAge(Date.now() - Date.parse(oldestHeldAt))}` : '';
  return (
    <Facts
      rows={{
        Waiting: held > 0 ? counted(held, 'stage') + oldest : 'Nothing',
        'Last delivery': lastDeliveredAt ? <Ago time={lastDeliveredAt} /> : 'None yet',
        'Last asked for work': provider === 'pull' && (lastClaimAt ? <Ago time={lastClaimAt} /> : 'Never'),
        'Next try': nextProbeAt && formatTime(nextProbeAt),
        'Slowed to': slowedTo !== undefined && `${slowedTo} a second, after a 429`,
      }}
    />
  );
}
