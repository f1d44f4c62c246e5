import { isObject, type JsonObject, parseJson } from '../contract/json.ts';
import { LIMITS } from '../contract/limits.ts';
import { NO_DATA, readEach, resultsText, type Source, sourceOf } from '../runs/data.ts';
import type { Documents } from '../runs/documents.ts';
import { evaluateCondition } from '../workflow/conditions.ts';
import { type Condition, type Leaf, leavesOf, type Need, type Verdict } from '../workflow/definition.ts';
import { factsOf } from '../workflow/facts.ts';
import type { Knowledge, Plan } from '../workflow/routing.ts';
import { type Run, resultsOf, sizeOf } from '../workflow/run.ts';
import { keepVerdicts, keptVerdicts } from '../workflow/tested.ts';

// Tests a run's conditions against its documents, at a cost that follows what they read and not all that it holds.

interface Test {
  readonly need: Need;
  /** The need's condition, or one leaf of a group that reads several documents. */
  readonly condition: Condition;
  readonly source?: Source;
}

/** What one step parses before it stores its findings, so that a run with much to read gets on between timeouts. */
const BYTES_PER_STEP = 4 * LIMITS.outputBytes;

function testsOf(run: Run, plan: Plan): Test[] {
  const results = resultsOf(run);
  return plan.stages
    .filter((_, index) => run.stages[index]?.state === 'waiting')
    .flatMap(({ needs }) => needs)
    .flatMap((need) => {
      const leaves = leavesOf(need.condition);
      const tests = leaves.map((condition) => ({ need, condition, source: sourceOf(run, results, condition.path) }));
      const isOfOneDocument = tests.every(({ source }) => source) && new Set(leaves.map(documentName)).size === 1;
      return need.condition && isOfOneDocument ? [{ ...tests[0], need, condition: need.condition }] : tests;
    });
}

function documentName({ path }: Leaf): string {
  return path.split('.', path.startsWith('inputs') ? 1 : 2).join('.');
}

/** A small document is in the run's item, and costs less to parse again than its verdicts would to store. */
function isWorthKeeping({ need, condition, source }: Test): boolean {
  return condition === need.condition && source?.final === true && typeof source.document === 'object';
}

/** The verdicts to keep when a run opens, while its hand-off is still parsed. */
export function verdictsAtOpening(run: Run, { plan, facts }: Knowledge): Map<object, Verdict> {
  const tests = testsOf(run, plan).filter(isWorthKeeping);
  return new Map(tests.map(({ need, condition }) => [need, evaluateCondition(condition, facts)]));
}

/** The run with its new findings, and what routing needs to know, unless there is more to read first. */
export async function testConditions(
  documents: Documents,
  run: Run,
  plan: Plan,
): Promise<{ run: Run; knowledge?: Knowledge }> {
  const kept = keptVerdicts(run, plan);
  const untested = testsOf(run, plan).filter(({ need }) => !kept.has(need));
  const evaluate = (into: Map<object, Verdict>, tests: readonly Test[]): Promise<void> =>
    readEach(documents, tests, ({ need, condition }, data) => {
      into.set(
        condition === need.condition ? need : condition,
        evaluateCondition(condition, factsOf(run, 'event', data)),
      );
    });

  let parsed = 0;
  for (const [document = '', tests] of Map.groupBy(untested.filter(isWorthKeeping), ({ source }) => source?.document)) {
    if (parsed >= BYTES_PER_STEP) return { run: keepVerdicts(run, plan, kept) };
    await evaluate(kept, tests);
    parsed += sizeOf(document);
  }

  const verdicts = new Map(kept);
  await evaluate(
    verdicts,
    untested.filter((test) => test.source && !isWorthKeeping(test)),
  );
  const wholes = untested.flatMap(({ condition }) => leavesOf(condition)).filter(({ path }) => path === 'results');
  const data = wholes.length > 0 ? { ...NO_DATA, results: await outlineOfResults(documents, run, wholes) } : NO_DATA;
  return { run: keepVerdicts(run, plan, kept), knowledge: { plan, verdicts, facts: factsOf(run, 'event', data) } };
}

/** `results` as a whole equals an operand only if that has the same keys, so a result that none names stays unread. */
async function outlineOfResults(documents: Documents, run: Run, conditions: readonly Leaf[]): Promise<JsonObject> {
  const operands = conditions.flatMap((leaf) => ('value' in leaf ? [leaf.value].flat() : []));
  const named = new Set(operands.filter(isObject).flatMap(Object.keys));
  const outline = [...resultsOf(run)].map(([name, document]) => [name, named.has(name) ? document : '{}'] as const);
  return parseJson(await resultsText(documents, run, new Map(outline))) as JsonObject;
}
