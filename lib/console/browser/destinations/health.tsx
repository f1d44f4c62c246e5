import type { VNode } from 'preact';
import type { ViewWithHealth } from '../../../delivery/destination-view.ts';
import type { Health } from '../../../delivery/health/health.ts';
import { counted, Facts } from '../ui/parts.tsx';
import { wordFor } from '../ui/state.tsx';
import { Ago, formatAge, formatTime } from '../ui/time.tsx';

/** What each cause means, and what ends it. */
const CAUSES: Record<NonNullable<Health['cause']>, [what: string, cure: string]> = {
  refused: ['It does not take its invocations', 'Correct the endpoint, and recover the failed stages.'],
  failed: ['Its stages fail', 'Correct the cause, and recover the failed stages.'],
  timedOut: ['Its stages time out', 'Have the worker post its results, and recover the failed stages.'],
  silent: ['Results have stopped coming', 'Check that the worker posts its results, before the stages time out.'],
  unclaimed: ['No worker asks for its stages', 'Start a worker, before the stages time out.'],
  throttled: ['It keeps answering 429', 'Its stages are held until it takes them, or until they time out.'],
};

/** Why a destination needs a look, if it does. */
export function troubleOf({ cause, reason, slowedTo, pausedBy }: Health): string | undefined {
  if (cause)
    return ['refused', 'failed', 'timedOut'].includes(cause)
      ? `${CAUSES[cause][0]}: ${reason?.replace(/^not delivered: /, '')}`
      : CAUSES[cause][0];
  if (pausedBy) return `Paused by the ${pausedBy === 'operator' ? 'operator' : 'customer'}`;
  return reason ?? (slowedTo === undefined ? undefined : `Slowed to ${slowedTo} a second, after a 429`);
}

function outlookOf({ health: { cause, pausedBy }, whenDown }: ViewWithHealth): string {
  if (cause) return CAUSES[cause][1];
  if (pausedBy)
    return `Its stages are held until ${pausedBy === 'operator' ? 'the operator resumes it' : 'it is resumed'}, or until they time out.`;
  return whenDown === 'hold'
    ? 'Its stages are held, and are delivered as soon as it answers again.'
    : 'Each stage spends its retries and then fails. Recover them once it is back.';
}

export function HealthNotice({ destination }: { destination: ViewWithHealth }): VNode | null {
  const { state, since } = destination.health;
  if (state === 'healthy') return null;
  return (
    <p class="notice" data-state={state}>
      <strong>{`${wordFor(state)}${since ? ` since ${formatTime(since)}` : ''}`}</strong>
      {state !== 'paused' && `. ${troubleOf(destination.health) ?? 'It does not answer'}`}
      {`. ${outlookOf(destination)}`}
    </p>
  );
}

export function HealthFacts({ destination: { health, provider } }: { destination: ViewWithHealth }): VNode | null {
  const { held, failed, oldestHeldAt, lastDeliveredAt, lastClaimAt, nextProbeAt, slowedTo } = health;
  const oldest = oldestHeldAt ? `, the oldest for ${formatAge(Date.now() - Date.parse(oldestHeldAt))}` : '';
  return (
    <Facts
      rows={{
        Waiting: held > 0 ? counted(held, 'stage') + oldest : 'Nothing',
        'Failed in the last day': failed > 0 ? counted(failed, 'stage') : 'Nothing',
        'Last delivery': lastDeliveredAt ? <Ago time={lastDeliveredAt} /> : 'None yet',
        'Last asked for work': provider === 'pull' && (lastClaimAt ? <Ago time={lastClaimAt} /> : 'Never'),
        'Next try': nextProbeAt && formatTime(nextProbeAt),
        'Slowed to': slowedTo !== undefined && `${slowedTo} a second, after a 429`,
      }}
    />
  );
}
