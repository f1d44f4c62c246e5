import type { ConditionMode, Verdict } from './definition.ts';

/** One verdict for several, with the reasons that decided it. */
export function combine(mode: ConditionMode, verdicts: readonly Verdict[]): Verdict {
  const unmet = verdicts.filter(({ holds }) => !holds);
  if (mode === 'all') return { holds: unmet.length === 0, reason: joinReasons(unmet.length > 0 ? unmet : verdicts) };
  return verdicts.find(({ holds }) => holds) ?? { holds: false, reason: joinReasons(verdicts) };
}

function joinReasons(verdicts: readonly Verdict[]): string {
  return verdicts.map(({ reason }) => reason).join('; ');
}
