import { membersOf, objectText } from '../contract/json.ts';
import type { EndedStage } from '../workflow/run.ts';
import { hasExpired, type OpenStage, type Run, resultsOf } from '../workflow/run.ts';
import type { RunStores } from './backend.ts';

/**
 * A sequential stage's `previous`, as JSON text. It is read from the earlier run each time and never copied, so that
 * it goes when that run is erased.
 */
export async function previousText(
  { runs, documents }: Pick<RunStores, 'runs' | 'documents'>,
  { tenant }: Run,
  { operation, turn }: OpenStage | EndedStage,
): Promise<string | undefined> {
  const earlier = turn?.previous === undefined ? undefined : await runs.get({ tenant, runId: turn.previous });
  const result = earlier && !hasExpired(earlier, Date.now()) ? resultsOf(earlier).get(operation) : undefined;
  if (!earlier || result === undefined) return undefined;
  const { key, recordingTimestamp } = earlier;
  return objectText([...membersOf({ key, recordingTimestamp }), ['result', await documents.read(result)]]);
}
