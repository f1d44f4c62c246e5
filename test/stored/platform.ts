import { setTimeout as sleep } from 'node:timers/promises';
import { Webhook } from 'standardwebhooks';
import { expect } from 'vitest';
import { resume } from '../../lib/delivery/control.ts';
import { fileDestinationId } from '../../lib/destinations/directory.ts';
import { CACHED_FOR } from '../../lib/destinations/stored.ts';
import { HANDLER, OUTPUTS, platformConfig, worldConfig } from '../chaos/world.ts';
import { until } from '../support/until.ts';
import { PICTURE_HANDLER, withFeatures } from './features.ts';

// What recordings have held since 0.2.0: stored destinations, held stages, claims and owed events.

export const FILES = { 'inside.ts': HANDLER, 'picture.ts': PICTURE_HANDLER };

export const LIMITED = { id: fileDestinationId('test.limited') };

/** The configuration under which a version was recorded. */
export function configFor(version, url, rest = {}) {
  if (version === '0.1.0') return worldConfig(url, rest);
  const events = { integration: 'test', destination: 'events', types: ['stagewire.run.ended'] };
  const config = platformConfig(url, { heartbeatTimeout: '1h', events, ...rest });
  config.forwarder.integrations.test.destinations.events = { url: `${url}/events` };
  return version === '0.2.0' ? config : withFeatures(config);
}

/** Does what the recording's customer and workers would do next, and checks what only they can see. */
export async function goOn(stack, receiver, { runs, token, signingSecret }) {
  const request = async (method, path, body?) => (await stack.request(method, path, { token, body })).body;
  const answer = (runId) => stack.callback(runId, 'pulled', OUTPUTS.small('new'), { token });

  // The backlogs of 0.2.0 are counted, and claimed, once the sweeper has given them to their pumps.
  await expect
    .poll(() => request('GET', '/destinations/own'))
    .toMatchObject({
      timeout: '7s',
      health: { state: 'paused', held: 1 },
    });
  await request('PATCH', '/destinations/own', { url: `${receiver.url}/moved` });
  // Until then the pump may have the recorded URL, at which the stage would spend its attempts.
  await sleep(CACHED_FOR);
  await request('POST', '/destinations/own/resume');
  const { text, headers } = await receiver.first(runs.heldByTenant);
  expect(new Webhook(signingSecret).verify(text, headers)).toMatchObject({ runId: runs.heldByTenant });
  await resume(stack.stores, LIMITED, true);

  const claimed = `/workflows/runs/${runs.claimed}`;
  expect((await request('GET', claimed)).stages[0].heartbeat).toMatchObject({ progress: 0.5 });
  const { claims } = await request('POST', '/workflows/invocations/claim', {
    operation: 'pulled',
    max: 10,
    waitSeconds: 20,
  });
  expect(claims.map(({ invocation }) => invocation.runId)).toEqual([runs.unclaimed]);
  expect(await request('POST', `${claimed}/stages/pulled/heartbeat`, {})).toHaveProperty('leaseUntil');
  for (const runId of [runs.claimed, runs.unclaimed]) expect((await answer(runId)).status).toBe(202);

  const ended = () =>
    receiver.requests.filter(({ path }) => path === '/events').map(({ invocation }) => invocation.subject);
  await until(() => [runs.eventOwed, runs.eventQueued].every((runId) => ended().includes(runId)));
}
