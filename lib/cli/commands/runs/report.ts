import { parseJson } from '../../../contract/json.ts';
import { clip, printable } from '../../../contract/text.ts';
import { withCurrentHolds } from '../../../runs/holds.ts';
import { type RunView, runViewText } from '../../../runs/view.ts';
import type { Marker } from '../../../sdk/types.ts';
import type { Stores } from '../../../store/stores.ts';
import type { Run } from '../../../workflow/run.ts';
import { formatSeconds, paint, table } from '../../output.ts';
import { formatTimeline } from '../../timeline.ts';

/** A run as the API shows it, and the markers of its recording. */
export interface RunReport extends RunView {
  markers: Marker[];
}

const RESULT_PREVIEW_BYTES = 120;

export async function reportOn(stores: Stores, run: Run): Promise<RunReport> {
  const [current, markers] = await Promise.all([withCurrentHolds(stores, run), markersOf(stores, run)]);
  const text = await runViewText(stores.documents, current);
  return { ...(parseJson(text) as unknown as RunView), markers };
}

async function markersOf({ media, documents }: Stores, { tenant, key }: Run): Promise<Marker[]> {
  const markers: Marker[] = [];
  // Entries come in the order of their ids, and markers' are the last.
  for (let afterId: string | undefined = 'marker#'; afterId; ) {
    const { entries, more } = await media.read(tenant, key, afterId);
    for (const { id, document } of entries) {
      if (id.startsWith('marker#')) markers.push(parseJson(await documents.read(document)) as unknown as Marker);
    }
    afterId = more ? entries.at(-1)?.id : undefined;
  }
  return markers.sort((a, b) => a.startTimestamp - b.startTimestamp);
}

export function formatReport(report: RunReport): string {
  const results = Object.entries(report.results).map(([operation, result]) => [
    operation,
    clip(JSON.stringify(result), RESULT_PREVIEW_BYTES),
  ]);
  const markers = report.markers.map(({ name, startTimestamp, endTimestamp = startTimestamp, description = '' }) => [
    name,
    formatSeconds(startTimestamp),
    `${endTimestamp - startTimestamp}s`,
    clip(description, RESULT_PREVIEW_BYTES),
  ]);
  return [formatTimeline(report), ...section('Results', results), ...section('Markers', markers)].join('\n\n');
}

function section(title: string, rows: readonly string[][]): string[] {
  const cells = rows.map((row) => row.map(printable));
  return rows.length === 0 ? [] : [`${paint('bold', title)}\n${table([], cells)}`];
}
