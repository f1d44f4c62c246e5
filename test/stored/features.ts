import { CreateQueueCommand } from '@aws-sdk/client-sqs';
import { decodeJwt, decodeProtectedHeader, SignJWT } from 'jose';
import { expect } from 'vitest';
import { entriesOf } from '../../lib/blocks/envelope.ts';
import { dayOf, endOfDay } from '../../lib/contract/days.ts';
import { HOUR } from '../../lib/contract/duration.ts';
import { organisationShare } from '../../lib/contract/identities.ts';
import { beginErasure } from '../../lib/engine/erasure.ts';
import { placeOf } from '../../lib/media/entries.ts';
import { auditCommand } from '../../lib/operator/audit.ts';
import { eraseAll } from '../../lib/operator/erase.ts';
import { rotateDestinationKey } from '../../lib/operator/rotate-key.ts';
import { closeDays } from '../../lib/tenants/count-usage.ts';
import { handOff } from '../support/client.ts';
import { manual } from '../support/stack.ts';
import { until } from '../support/until.ts';

// What recordings have held since 0.3.0. It belongs to tenants of its own, so the runs of record.ts stay as they were.

const TENANT = { organisationId: 'beta', projectId: 'docks' };
const CAPPED = { organisationId: 'capped', projectId: 'capped' };
const LIMITS = { runsPerDay: 1, rateLimit: 0.001 };
const START = 1790258400;
/** One more than a marker's own item names. */
const CROWD = Array.from({ length: 51 }, (_, n) => `seen-${n}.mp4`);

export const PICTURE_HANDLER = `
import { defineStage } from 'stagewire/stage';
export const handler = defineStage(async ({ key, recordingTimestamp }, { putArtifact }) => {
  await putArtifact('key.txt', new TextEncoder().encode(key));
  const tracks = [{ id: 1, boxes: [{ frame: 0, x: 0, y: 0, w: 1, h: 1 }] }];
  return { blocks: [
    { type: 'marker', data: { name: key, startTimestamp: recordingTimestamp } },
    { type: 'detection', data: { source: { runId: 'seen' }, coordinateSpace: 'normalized', tracks } },
    { type: 'media-patch', data: { mediaKey: key, star: true } },
  ] };
});`;

export function withFeatures(config) {
  Object.assign(config.workflows.definitions, {
    // Only a stored device says that a camera is at this site.
    cameras: {
      triggers: [{ siteIds: ['watched'] }],
      stages: [
        { operation: 'track', sequential: true },
        { operation: 'alert', cooldown: 25 },
      ],
    },
    picture: manual({ operation: 'picture' }),
  });
  config.services.picture = { handler: './picture.ts' };
  config.forwarder.bindings.push(
    {
      operation: 'track',
      integration: 'inside',
      destination: 'pulled',
      fields: { before: { path: 'previous.result' } },
    },
    { operation: 'alert', integration: 'test', destination: 'hook', completionMode: 'delivered' },
    // Quick attempts take a destination down, and then its pump rests.
    { operation: 'x-*', selfService: true, completionMode: 'delivered', retryDelays: [0, 0, 0, '1h'] },
  );
  config.events.types.push('stagewire.destination.failing', 'stagewire.destination.working');
  return { ...config, tenantWorkflows: {} };
}

/** The tenant's requests, each of which must succeed. */
function clientOf(stack, token) {
  async function call(method, path, body?, options = { token }) {
    const response = await stack.request(method, path, { ...options, body });
    if (response.status >= 300) throw new Error(`${method} ${path}: ${response.text}`);
    return response.body;
  }
  const claim = async (operation, options?) =>
    (await call('POST', '/workflows/invocations/claim', { operation, waitSeconds: 20 }, options)).claims[0];
  return {
    call,
    claim,
    ended: (runId) => stack.ended(runId, { token }),
    launch: (workflow, key) => stack.launch(workflow, { key, device: { deviceKey: 'crane' } }, { token }),
    healthOf: async (operation) => (await call('GET', `/destinations/${operation}`)).health,

    /** Hands off a clip of the stored camera, and gives its run once the alert is decided. */
    async clip(second) {
      const body = handOff({
        key: `clip-${second}.mp4`,
        recordingTimestamp: START + second,
        device: { deviceKey: 'quay' },
      });
      const [{ runId }] = (await call('POST', '/workflows/runs', body)).runs;
      return until(async () => {
        const run = await call('GET', `/workflows/runs/${runId}`);
        return ['resolved', 'skipped'].includes(run.stages[1].state) && run;
      });
    },

    /** Answers the clip that has the camera's turn, and gives its invocation. */
    async track() {
      const { invocation } = await claim('track');
      await stack.callback(invocation.runId, 'track', { result: { of: invocation.media.key } }, { token });
      return invocation;
    },
  };
}

/** Stores what needs a running stack. `interrupt` adds what stays half done, once the engine and the pumps are paused. */
export async function storeFeatures(stack, { pause, resume }) {
  const { stores } = stack;
  const { token } = await stack.newTenant(TENANT);
  const { call, claim, ended, launch, healthOf, clip, track } = clientOf(stack, token);
  const operator = await stack.issueOperator();
  const runs = {};

  await call('PUT', '/destinations/x-pull', { provider: 'pull', heartbeatTimeout: '1h' });
  // The queue does not exist yet, so this one goes down.
  await call('PUT', '/destinations/x-queue', {
    provider: 'sqs',
    queueUrl: 'https://sqs.us-east-1.amazonaws.com/111122223333/customer',
    roleArn: 'arn:aws:iam::111122223333:role/sender',
  });
  await rotateDestinationKey(stores, { settleMs: 0 });
  for (const name of ['pull', 'queue'])
    await call('PUT', `/workflows/definitions/${name}`, manual({ operation: `x-${name}` }));
  await call('PUT', '/devices/quay', { deviceName: 'Quay', siteIds: ['watched'] });
  const scopes = ['workflow-runs.claim', 'workflow-runs.update'];
  const worker = (await call('POST', '/tokens', { scopes, operations: ['x-pull'] })).token;

  await call('PUT', `/tenants/${CAPPED.organisationId}/limits`, LIMITS, operator);
  const capped = await stack.newTenant(CAPPED);
  const { startedAt } = await stack.ended(await stack.launch('picture', {}, capped), capped);

  for (const name of ['down', 'downToo']) runs[name] = await launch('queue', `${name}.mp4`);
  await until(async () => (await healthOf('x-queue')).state === 'down');

  const fail = (name) => call('POST', `/workflows/runs/${runs[name]}/stages/x-pull/failure`, { reason: 'no model' });
  await call('POST', '/workflows/invocations/claim', { operation: 'x-pull', waitSeconds: 0.1 });
  for (const name of ['setbackListed', 'setbackOwed']) {
    runs[name] = await launch('pull', `${name}.mp4`);
    await claim('x-pull');
  }
  await fail('setbackListed');
  await until(async () => (await healthOf('x-pull')).state === 'failing');

  runs.tracked = (await clip(0)).runId;
  await track();
  runs.hasTurn = (await clip(100)).runId;
  runs.inLine = (await clip(110)).runId;

  for (const name of ['pictured', 'erased', 'erasing']) {
    runs[name] = await launch('picture', `${name}.mp4`);
    await ended(runs[name]);
  }
  const headers = { 'stagewire-organisation': TENANT.organisationId, 'stagewire-project': TENANT.projectId };
  const trial = { workflowId: 'picture', label: 'v2' };
  const replayed = await call('POST', `/workflows/runs/${runs.pictured}/replay`, trial, { ...operator, headers });
  runs.replayed = (await ended(replayed.runs[0].runId)).runId;

  for (const key of CROWD) {
    const recording = { tenant: TENANT, key, device: { deviceKey: 'crowd' } };
    const markers = [{ name: 'crowd', startTimestamp: START, deviceId: 'crowd', mediaKeys: [key] }];
    const writer = { runId: runs.pictured, operation: 'picture' };
    await stores.media.upsert(recording, entriesOf({ markers }, recording)[0], Date.now(), writer);
  }

  const { functions, deployment } = stack.live;
  await functions.invoke(deployment.functions.find(({ name }) => name === 'sweeper').id, {});
  await call('DELETE', '/media?key=erased.mp4');
  await pause('picture');
  runs.replyQueued = await launch('picture', 'replyQueued.mp4');

  const countedAt = Date.parse(startedAt);
  return {
    stored: { token, worker, runs, countedAt },
    async interrupt() {
      resume('picture');
      await until(() => stack.calls.some(({ body }) => body.includes('artifacts') && body.includes(runs.replyQueued)));
      await fail('setbackOwed');
      await until(async () => !(await stores.rosters.getAll([organisationShare(TENANT)]))[0].lease);
      await call('POST', '/destinations/x-queue/resume');
      await beginErasure(stores, placeOf(TENANT, 'erasing.mp4'));
      await closeDays(stores, endOfDay(countedAt) + HOUR, () => true);
      await auditCommand(
        { ...stores, user: async () => 'command line' },
        { action: 'secret.set', subject: 'RECORDED' },
      );
    },
  };
}

/** A token as it would be with the clock moved. One that a tenant has issued lasts two years at most. */
function shifted(token, keys, shift) {
  const [header, claims] = [decodeProtectedHeader(token), decodeJwt(token)];
  const jwt = new SignJWT({ ...claims, exp: claims.exp + Math.ceil(shift / 1000) });
  return jwt.setProtectedHeader(header).sign(Buffer.from(keys[header.kid]));
}

/** Goes on from each thing that `storeFeatures` left. */
export async function useFeatures(stack, receiver, { token, worker, runs, countedAt, tokenKeys, shift }) {
  const { stores } = stack;
  const { call, claim, ended, launch, healthOf, clip, track } = clientOf(stack, token);
  const operator = await stack.issueOperator();
  const completes = async (runId) => expect((await ended(runId)).state).toBe('completed');
  const markers = async (query) => (await call('GET', `/markers?${query}`)).markers;

  // A destination that is down, its backlog, and the tenant's workflow that leads there.
  expect(await healthOf('x-queue')).toMatchObject({ state: 'down', held: 2 });
  await stack.sqs.send(new CreateQueueCommand({ QueueName: 'customer' }));
  await call('POST', '/destinations/x-queue/resume');
  for (const runId of [runs.down, runs.downToo, await launch('queue', 'new.mp4')]) await completes(runId);

  // Setbacks, the watchlist, and a token for one operation.
  await expect.poll(() => healthOf('x-pull')).toMatchObject({ state: 'failing', failed: 2 });
  const asWorker = { token: await shifted(worker, tokenKeys, shift) };
  await call('POST', '/workflows/invocations/claim', { operation: 'x-pull', waitSeconds: 0.1 }, asWorker);
  expect(await call('POST', '/destinations/x-pull/recover', {})).toMatchObject({ retried: 2 });
  for (const _ of [runs.setbackListed, runs.setbackOwed]) {
    const { invocation, dispatchId } = await claim('x-pull', asWorker);
    await call('POST', `/workflows/runs/${invocation.runId}/stages/x-pull/ack`, { dispatchId }, asWorker);
    await completes(invocation.runId);
  }
  const told = () => receiver.requests.filter(({ invocation }) => invocation.subject === 'x-pull');
  await expect.poll(() => told().map(({ invocation }) => invocation.type)).toEqual(['stagewire.destination.working']);
  await expect(claim('track', asWorker)).rejects.toThrow('operation_not_allowed');

  // The camera's line goes on, and its device and both kinds of claim still count.
  expect(await track()).toMatchObject({ runId: runs.hasTurn, data: { before: { of: 'clip-0.mp4' } } });
  expect(await track()).toMatchObject({ runId: runs.inLine, data: { before: { of: 'clip-100.mp4' } } });
  for (const [second, fired] of [
    [10, runs.tracked],
    [105, runs.hasTurn],
  ]) {
    expect((await clip(second)).stages[1].reason).toContain(`run ${fired} fired it`);
  }
  expect(await track()).toMatchObject({ media: { key: 'clip-10.mp4' }, data: { before: { of: 'clip-0.mp4' } } });

  // Artifacts and blocks, live and replayed.
  await completes(runs.replyQueued);
  for (const [key, replay] of [
    ['replyQueued.mp4', ''],
    ['pictured.mp4', ''],
    ['pictured.mp4', 'v2'],
  ]) {
    const { signedUrl } = await call('GET', `/media/url?key=${key}&artifact=picture/key.txt&replay=${replay}`);
    expect(await (await fetch(signedUrl)).text()).toBe(key);
  }
  expect(await markers('replay=v2')).toMatchObject([{ name: 'pictured.mp4', runId: runs.replayed }]);
  const trials = (await Array.fromAsync(stores.replays.list('v2'))).flat();
  const extents = trials.map(({ tenant, key, label }) => ({ ...placeOf(tenant, key), replay: label }));
  expect(await eraseAll(stores, extents, { live: false })).toEqual({ runs: 1, blocks: 3 });
  expect(await call('GET', '/media?key=pictured.mp4')).toMatchObject({
    star: true,
    markers: [{ runId: runs.pictured }],
    detections: [{ source: { runId: 'seen' } }],
    artifacts: [{ name: 'key.txt' }],
  });

  // A marker falls back on the recording that its item no longer names.
  const [earliest] = CROWD;
  for (const key of CROWD.slice(1)) await stores.removal.erase({ ...placeOf(TENANT, key), at: Date.now() }, () => true);
  expect(await markers('name=crowd')).toMatchObject([{ mediaKeys: [earliest] }]);

  // The sweeper makes the erasure that had only begun. The other remembers what it took.
  await expect
    .poll(() => call('GET', '/media?key=erasing.mp4'))
    .toEqual({ key: 'erasing.mp4', markers: [], detections: [], artifacts: [] });
  expect(await stores.runs.get({ tenant: TENANT, runId: runs.erasing })).toBeUndefined();
  expect(await stores.erasures.runsOf(placeOf(TENANT, 'erased.mp4'))).toMatchObject([{ runId: runs.erased }]);
  expect(await stores.purges.covering(TENANT, runs.erased)).toBeGreaterThan(0);

  // Tenants, their usage, and the counts against their limits.
  const [day, { organisationId }] = [dayOf(countedAt), CAPPED];
  const asOperator = (path) => call('GET', path, undefined, operator);
  expect((await asOperator('/tenants')).tenants).toContainEqual(CAPPED);
  expect((await asOperator(`/usage?month=${day.slice(0, 7)}`)).usage).toContainEqual({
    ...CAPPED,
    day,
    runs: 1,
    refused: 0,
    stages: { picture: 1 },
    final: true,
  });
  expect(await stores.usage.kept(TENANT, day)).toContainEqual(['picture']);
  expect(await asOperator(`/tenants/${organisationId}/limits`)).toMatchObject(LIMITS);
  for (const [name, limit] of Object.entries(LIMITS)) {
    const taking = stores.quotas.take(organisationId, { [name]: limit }, 1, { now: countedAt, sentAt: countedAt });
    await expect(taking).rejects.toThrow('no run was opened');
  }
  await call('PUT', `/tenants/${TENANT.organisationId}/limits`, { destinations: 2 }, operator);
  await expect(call('PUT', '/destinations/x-third', { provider: 'pull' })).rejects.toThrow('quota_exceeded');

  expect(stack.logs.filter((line) => line.includes('secret.set')).join()).toContain('RECORDED');
  await call('DELETE', `/tokens/${decodeJwt(token).jti}?issued=true`, undefined, operator);
  await expect(claim('x-pull', asWorker)).rejects.toThrow('token_revoked');
}
