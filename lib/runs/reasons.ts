import type { Stores } from '../store/stores.ts';
import { uncoveredFailures } from '../workflow/transitions.ts';
import type { RunSummary } from './item.ts';
import { type SummaryView, summaryView } from './view.ts';

export interface ListedView extends SummaryView {
  /** Why a failed run failed: the first stage whose failure no other took up, and its reason. */
  reason?: string;
}

/** The index holds no stages, so the failed runs of a listing are read for their reasons. */
export async function listedViews({ runs }: Stores, listed: readonly RunSummary[]): Promise<ListedView[]> {
  const failed = listed.filter(({ state }) => state === 'failed');
  const stored = await runs.getAll(failed);
  const causes = new Map(failed.map((run, index) => [run, uncoveredFailures(stored[index]?.stages ?? [])[0]]));
  return listed.map((run) => {
    const cause = causes.get(run);
    return { ...summaryView(run), reason: cause && `${cause.operation}: ${cause.reason}` };
  });
}
