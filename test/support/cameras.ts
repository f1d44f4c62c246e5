import pLimit from 'p-limit';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { handOff, TENANT } from './client.ts';
import { webhooks } from './stack.ts';
import { until } from './until.ts';

export const COOLDOWN_SECONDS = 25;

/** Every clip is tracked in its turn, and alerts unless a near one has. */
export function camerasConfig(url) {
  const stages = [
    { operation: 'track', sequential: true },
    { operation: 'alert', cooldown: COOLDOWN_SECONDS },
  ];
  const binding = { completionMode: 'delivered', fields: {}, retryDelays: [0], maxRetries: 100 };
  return {
    workflows: { definitions: { cameras: { stages } } },
    forwarder: webhooks(url, { track: binding, alert: binding }),
  };
}

/** The hand-offs of clips that are ten seconds apart, in no order of recording. */
export function clipsOf(deviceKey, count) {
  return Array.from({ length: count }, (_, n) =>
    handOff({ device: { deviceKey }, recordingTimestamp: 1790258400 + ((n * 7) % count) * 10, inputs: {} }),
  );
}

export const addressOf = ({ key }) => ({
  tenant: TENANT,
  runId: automaticRunId(key, TENANT.organisationId, workflowIdOf('cameras')),
});

export async function handOffAll(stack, clips) {
  const inTurn = pLimit(20);
  await Promise.all(clips.map((clip) => inTurn(() => stack.enqueue(clip))));
}

/** What the ended runs of some cameras show to be wrong. */
export function breachesIn(runs) {
  return [...Map.groupBy(runs, ({ device }) => device.deviceKey).values()].flatMap((own) => {
    const breaches = own.flatMap(({ runId, stages }) =>
      stages[0].state === 'resolved' ? [] : `${runId} was not tracked`,
    );
    const turns = own
      .map(({ stages }) => stages[0])
      .sort((a, b) => a.dispatch.at - b.dispatch.at || a.endedAt - b.endedAt);
    for (const [index, { dispatch }] of turns.entries()) {
      if (dispatch.at < turns[index - 1]?.endedAt) breaches.push(`two clips were open at ${dispatch.at}`);
    }
    const fired = own.filter(({ stages }) => stages[1].state !== 'skipped');
    for (const run of own) {
      const near = fired.filter(
        (other) => Math.abs(other.recordingTimestamp - run.recordingTimestamp) < COOLDOWN_SECONDS,
      );
      if (fired.includes(run) ? near.length > 1 : near.length === 0)
        breaches.push(`${run.runId} is near ${near.length} firings`);
      const earlier = own.filter(
        (other) =>
          other.recordingTimestamp < run.recordingTimestamp && other.stages[0].endedAt <= run.stages[0].dispatch.at,
      );
      const latest = earlier.sort((a, b) => a.recordingTimestamp - b.recordingTimestamp).at(-1);
      if (run.stages[0].turn.previous !== latest?.runId) breaches.push(`${run.runId} got the wrong previous clip`);
    }
    return breaches;
  });
}

/** The clips' runs, once all have ended. It reads them one by one, so that waiting takes little from the stack. */
export async function endedRuns({ stores }, clips) {
  const runs = [];
  for (const address of clips.map(addressOf)) {
    const ended = async () => (await stores.runs.get(address))?.endedAt;
    await until(ended).catch(async (cause) => {
      const all = await stores.runs.getAll(clips.map(addressOf));
      const open = all.filter((run) => !run?.endedAt).map((run) => [run?.device.deviceKey, run?.stages]);
      throw new Error(`${open.length} runs hang: ${JSON.stringify(open.slice(0, 10))}`, { cause });
    });
    runs.push(await stores.runs.get(address));
  }
  return runs;
}
