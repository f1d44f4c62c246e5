import type { Health } from '../../../destinations/health.ts';

/** The worst first. */
export const CONDITIONS = ['down', 'failing', 'paused', 'healthy'] as const;

/** To the API, a destination that refuses every invocation with a 400 is healthy. To a person it is failing. */
export function conditionOf(health: Health): (typeof CONDITIONS)[number] {
  return health.state === 'healthy' && troubleOf(health) ? 'failing' : health.state;
}

/** Why a destination needs a look, if it does. */
export function troubleOf({ state, slowedTo, lastDeliveredAt, recentFailures: [last] }: Health): string | undefined {
  if (last && state === 'down') return last.error;
  if (last && last.at > (lastDeliveredAt ?? '')) return `Last attempt: ${last.error}`;
  return slowedTo === undefined ? undefined : `Slowed to ${slowedTo} a second, after a 429`;
}

/** Since when it is down, paused or failing. Only the last failures are kept, so it may have failed for longer. */
export function onsetOf({
  state,
  since,
  lastDeliveredAt,
  recentFailures,
}: Health): { at: string; orEarlier: boolean } | undefined {
  if (state !== 'healthy') return since ? { at: since, orEarlier: false } : undefined;
  const unbroken = recentFailures.filter(({ at }) => at > (lastDeliveredAt ?? ''));
  const first = unbroken.at(-1);
  return first && { at: first.at, orEarlier: unbroken.length > 1 && unbroken.length === recentFailures.length };
}
