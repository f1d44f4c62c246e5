import { isOpen, type Run } from '../workflow/run.ts';
import { uncoveredFailures } from '../workflow/transitions.ts';
import type { RunStores } from './backend.ts';
import type { RunSummary } from './item.ts';
import { type SummaryView, summaryView } from './view.ts';

export interface ListedView extends SummaryView {
  /** Why a failed run failed: the first stage whose failure no other took up, and its reason. */
  reason?: string;
  /** What a running run waits for. */
  waitsFor?: string;
}

/** The index holds no stages, so the failed and the running runs of a listing are read. */
export async function listedViews({ runs }: RunStores, listed: readonly RunSummary[]): Promise<ListedView[]> {
  const wanted = listed.filter(({ state }) => state === 'failed' || state === 'running');
  const stored = await runs.getAll(wanted);
  const details = new Map(
    wanted.map((run, index) => [run, stored[index]?.state === run.state ? detailsOf(stored[index]) : {}]),
  );
  return listed.map((run) => ({ ...summaryView(run), ...details.get(run) }));
}

function detailsOf({ state, stages }: Run): Pick<ListedView, 'reason' | 'waitsFor'> {
  const [cause] = state === 'failed' ? uncoveredFailures(stages) : [];
  if (cause) return { reason: `${cause.operation}: ${cause.reason}` };
  const stage = stages.find(({ held }) => held) ?? stages.find(isOpen);
  return { waitsFor: stage && `${stage.operation}: ${stage.held ? 'held for its destination' : 'its result'}` };
}
