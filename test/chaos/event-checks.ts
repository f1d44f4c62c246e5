import { hasFailed } from '../../lib/workflow/run.ts';

// Holds the events that a sink received against the runs as they are stored.

const [ENDED, FAILED] = ['stagewire.run.ended', 'stagewire.stage.failed'];
const nameOf = (type, operation, time) => `${type}${operation ? ` of ${operation}` : ''} at ${time}`;
const iso = (time) => new Date(time).toISOString();

/** The events that a run's last state calls for, and that are not among `events`. */
export function missingEvents(run, events) {
  const expected = [
    ...(run.endedAt ? [[nameOf(ENDED, undefined, iso(run.endedAt)), run.state]] : []),
    ...run.stages
      .filter(hasFailed)
      .map(({ operation, endedAt, state }) => [nameOf(FAILED, operation, iso(endedAt)), state]),
  ];
  const isIn = ([name, state]) =>
    events.some(({ type, time, data }) => nameOf(type, data.operation, time) === name && data.state === state);
  return expected.filter((each) => !isIn(each)).map(([name]) => name);
}

export function checkEventsOfRun(found, run, events) {
  if (run.events) found.hung.push(`run ${run.runId} still owes events`);
  for (const name of missingEvents(run, events)) found.lost.push(`run ${run.runId} has no ${name}`);

  // Each manual retry undoes one failure and at most one ending. Beyond those, a second id tells the same thing twice.
  const retriesOf = (stage) => (stage?.dispatch?.round ?? 1) - 1;
  for (const own of Map.groupBy(events, ({ type, data }) => `${type} ${data.operation}`).values()) {
    const [{ type, data }] = own;
    const stage = run.stages.find(({ operation }) => operation === data.operation);
    const most = stage
      ? retriesOf(stage) + Number(hasFailed(stage))
      : run.stages.reduce((sum, each) => sum + retriesOf(each), Number(run.endedAt !== undefined));
    const ids = new Set(own.map(({ id }) => id));
    if (ids.size > most) found.doubled.push(`run ${run.runId} has ${type} under ${ids.size} ids`);
  }
}

/** An id always stands for the same event, and a destination goes down and up in turn. */
export function checkEvents(found, events) {
  const distinct = [];
  for (const [id, copies] of Map.groupBy(events, ({ id }) => id)) {
    if (new Set(copies.map((copy) => JSON.stringify(copy))).size > 1) found.doubled.push(`${id} names two events`);
    distinct.push(copies[0]);
  }
  const changes = distinct.filter(({ type }) => type.startsWith('stagewire.destination.'));
  for (const [name, own] of Map.groupBy(changes, ({ subject }) => subject)) {
    const types = own.toSorted((a, b) => a.time.localeCompare(b.time)).map(({ type }) => type);
    if (types.some((type, index) => type === types[index - 1])) found.lost.push(`${name} is told as ${types}`);
  }
}
