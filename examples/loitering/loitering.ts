import { type ClassifiedObject, defineStage, type Output, type WorkflowRun } from 'stagewire/stage';

/** The classifier reports frame numbers, and not their rate. */
const FRAMES_PER_SECOND = Number(process.env.FRAMES_PER_SECOND ?? 6);
const MIN_DWELL_SECONDS = Number(process.env.MIN_DWELL_SECONDS ?? 5);
/** Someone who is seen again within this time has not left. */
const MAX_GAP_SECONDS = 30;
const PEOPLE = ['person', 'pedestrian'];

export function findLoitering(run: WorkflowRun): Output {
  const [longest] = (run.inputs.classify?.details ?? [])
    .filter(({ classified }) => PEOPLE.includes(classified))
    .map(dwellOf)
    .filter(({ from, to }) => to - from >= MIN_DWELL_SECONDS)
    .sort((a, b) => b.to - b.from - (a.to - a.from));
  if (!longest) return { blocks: [] };

  const start = recordingStart(run);
  const [from, to] = [Math.floor(start + longest.from), Math.ceil(start + longest.to)];
  // A marker with the name and the start of the last clip's is the same marker, so it grows.
  const [last] = run.previous?.result.markers ?? [];
  const since = last && from - (last.endTimestamp ?? 0) <= MAX_GAP_SECONDS ? last.startTimestamp : from;
  const description = `A person stayed for ${to - since} seconds`;
  const data = { name: 'loitering', description, startTimestamp: since, endTimestamp: to };
  return { blocks: [{ type: 'marker', data }] };
}

/** When an object was first and last seen, in seconds into the recording. */
function dwellOf({ frames, traject }: ClassifiedObject): { from: number; to: number } {
  const numbers = frames?.length ? frames : (traject ?? []).flatMap((box) => box[4] ?? []);
  const sorted = numbers.toSorted((a, b) => a - b);
  return { from: (sorted[0] ?? 0) / FRAMES_PER_SECOND, to: (sorted.at(-1) ?? 0) / FRAMES_PER_SECOND };
}

/** The file's name comes first: when a hand-off has no recordingTimestamp, the run has its arrival time. */
function recordingStart({ key, recordingTimestamp }: WorkflowRun): number {
  const [, seconds, milliseconds] = /(?:^|\/)(?:(\d{10})_|(\d{13})-)[^/]*$/.exec(key) ?? [];
  if (seconds) return Number(seconds);
  return milliseconds ? Number(milliseconds) / 1000 : recordingTimestamp;
}

export const handler = defineStage(findLoitering);
