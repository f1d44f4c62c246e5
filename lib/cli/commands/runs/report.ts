import type { Artifact } from '../../../contract/artifacts.ts';
import { parseJson } from '../../../contract/json.ts';
import { formatBytes } from '../../../contract/limits.ts';
import { clip, printable } from '../../../contract/text.ts';
import { holdCauses } from '../../../delivery/hold-causes.ts';
import type { Stores } from '../../../functions/stores.ts';
import { ARTIFACT_KIND } from '../../../media/artifacts.ts';
import { type RunView, runViewText } from '../../../runs/view.ts';
import type { Marker } from '../../../sdk/types.ts';
import type { Run } from '../../../workflow/run.ts';
import { formatSeconds, paint, table } from '../../output.ts';
import { formatTimeline } from '../../timeline.ts';

/** A run as the API shows it, and the markers and artifacts of its recording. */
export interface RunReport extends RunView {
  markers: Marker[];
  artifacts: Artifact[];
}

const RESULT_PREVIEW_BYTES = 120;

export async function reportOn(stores: Stores, run: Run): Promise<RunReport> {
  const [causes, markers, artifacts] = await Promise.all([
    holdCauses(stores, run),
    entriesOf<Marker>(stores, run, 'marker#'),
    entriesOf<Artifact>(stores, run, `${ARTIFACT_KIND}#`),
  ]);
  const text = await runViewText(stores.documents, run, { causes });
  markers.sort((a, b) => a.startTimestamp - b.startTimestamp);
  return { ...(parseJson(text) as unknown as RunView), markers, artifacts };
}

async function entriesOf<T>({ media, documents }: Stores, { tenant, key }: Run, prefix: string): Promise<T[]> {
  const values: T[] = [];
  // Entries come in the order of their ids.
  for (let afterId: string | undefined = prefix; afterId?.startsWith(prefix); ) {
    const { entries, more } = await media.read(tenant, key, afterId);
    for (const { id, document } of entries) {
      if (id.startsWith(prefix)) values.push(parseJson(await documents.read(document)) as T);
    }
    afterId = more ? entries.at(-1)?.id : undefined;
  }
  return values;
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
  const artifacts = report.artifacts.map(({ operation, name, size, replay = '' }) => [
    `${operation}/${name}`,
    formatBytes(size),
    replay,
  ]);
  return [
    formatTimeline(report),
    ...section('Results', results),
    ...section('Artifacts', artifacts),
    ...section('Markers', markers),
  ].join('\n\n');
}

function section(title: string, rows: readonly string[][]): string[] {
  const cells = rows.map((row) => row.map(printable));
  return rows.length === 0 ? [] : [`${paint('bold', title)}\n${table([], cells)}`];
}
