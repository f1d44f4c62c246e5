import { clipStored } from '../contract/text.ts';
import { leavesOf, type Verdict } from './definition.ts';
import { type Plan, REASON_BYTES } from './routing.ts';
import type { Run, Tested } from './run.ts';

// Inputs and results never change, so what a condition found in one stays true. The waiting stage keeps it.

/** The verdicts that the run's waiting stages have kept. */
export function keptVerdicts(run: Run, plan: Plan): Map<object, Verdict> {
  const verdicts = new Map<object, Verdict>();
  for (const [position, stage] of run.stages.entries()) {
    if (stage.state !== 'waiting' || !stage.tested) continue;
    for (const [index, need] of plan.stages[position]?.needs.entries() ?? []) {
      const mark = stage.tested.holds[index];
      if (mark === '-') continue;
      const holds = mark === '1';
      const reason = stage.tested.reasons[index] ?? `the condition on ${leavesOf(need.condition)[0]?.path} is ${holds}`;
      verdicts.set(need, { holds, reason });
    }
  }
  return verdicts;
}

/** Has each waiting stage keep those of `verdicts` that are about its needs. */
export function keepVerdicts(run: Run, plan: Plan, verdicts: ReadonlyMap<object, Verdict>): Run {
  const stages = run.stages.map((stage, position) => {
    const own = plan.stages[position]?.needs.map((need) => verdicts.get(need)) ?? [];
    if (stage.state !== 'waiting' || !own.some(Boolean)) return stage;
    const tested = testedOf(own);
    return tested.holds === stage.tested?.holds ? stage : { ...stage, tested };
  });
  return { ...run, stages };
}

function testedOf(verdicts: readonly (Verdict | undefined)[]): Tested {
  const known = verdicts.flatMap((verdict, index) => (verdict ? [{ ...verdict, index }] : []));
  const reasons: Record<number, string> = {};
  let room = REASON_BYTES;
  // A stage's reason tells of the unmet needs, and of the met ones only once there are none.
  for (const { index, reason } of known.toSorted((a, b) => Number(a.holds) - Number(b.holds))) {
    if (room <= 0) break;
    const kept = clipStored(reason, REASON_BYTES);
    reasons[index] = kept;
    room -= Buffer.byteLength(JSON.stringify(kept));
  }
  return { holds: verdicts.map((verdict) => (verdict ? Number(verdict.holds) : '-')).join(''), reasons };
}
