import { setTimeout as sleep } from 'node:timers/promises';
import { CreateQueueCommand, DeleteMessageCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { automaticRunId, tenantWorkflowId, workflowIdOf } from '../../lib/contract/identities.ts';
import { rotateDestinationKey } from '../../lib/operator/rotate-key.ts';
import { breachesIn, camerasConfig } from '../support/cameras.ts';
import { TENANT } from '../support/client.ts';
import { manual } from '../support/stack.ts';
import { ENDINGS, insist } from './world.ts';

// The part of chaos that goes beyond a run's own stages: cameras, artifacts, a tenant's workflow, a customer's queue,
// acknowledged claims, replays, erasures, a quota, and the rotation of a key.

const CAMERAS = 20;
const QUEUE = 'https://sqs.us-east-1.amazonaws.com/111122223333/customer';
const ARTIFACT = 'frame.jpg';

export const FEATURE_MIX = ['cameras', 'cameras', 'picture', 'rules', 'queued', 'handed', 'trial'];
export const FEATURE_ENDINGS = {
  ...ENDINGS,
  cameras: ['resolved,resolved', 'resolved,skipped'],
  ...Object.fromEntries(['picture', 'rules', 'queued', 'trial'].map((name) => [name, ['resolved']])),
};

export const PICTURE_HANDLER = `
import { defineStage } from 'stagewire/stage';
export const handler = defineStage(async ({ key }, { putArtifact }) => {
  await putArtifact('${ARTIFACT}', new TextEncoder().encode(key));
});`;

export function withFeatures(config, url) {
  const { workflows, forwarder } = camerasConfig(url);
  const on = (...keys) => [{ devices: keys.map((key) => ({ key })) }];
  Object.assign(config.workflows.definitions, {
    // Only a stored device says that a camera is at this site.
    cameras: { ...workflows.definitions.cameras, triggers: [{ siteIds: ['watched'] }] },
    picture: { triggers: on('picture'), stages: [{ operation: 'picture' }] },
    queued: { triggers: on('queued'), stages: [{ operation: 'queued' }] },
    trial: manual({ operation: 'other' }),
  });
  const patient = { maxRetries: 50, retryDelays: [0] };
  config.services.picture = { handler: './picture.ts' };
  config.forwarder.integrations.aws = { provider: 'sqs', destinations: { customer: { queueUrl: QUEUE } } };
  config.forwarder.bindings.push(
    ...forwarder.bindings,
    { ...patient, operation: 'queued', integration: 'aws', destination: 'customer' },
    { ...patient, operation: 'x-*', selfService: true },
  );
  return { ...config, retention: { blocks: '90d' }, tenantWorkflows: { operations: [], paths: [] } };
}

/** Stores what the features need, and gives their parts in the play. */
export async function startFeatures(client, ledger, { url, isFinished, startAnswering }) {
  const { token } = await client.issueOperator();
  const headers = { 'stagewire-organisation': TENANT.organisationId, 'stagewire-project': TENANT.projectId };
  async function manage(method, path, body?) {
    const response = await insist(() => client.request(method, path, { token, headers, body }));
    if (response.status >= 300) throw new Error(`${method} ${path}: ${response.text}`);
    return response.body;
  }
  await manage('PUT', `/tenants/${TENANT.organisationId}/limits`, { runsPerDay: 10_000_000 });
  await manage('PUT', '/destinations/x-rule', { provider: 'webhook', url });
  await manage('PUT', '/workflows/definitions/rules', {
    triggers: [{ devices: [{ key: 'rules' }] }],
    stages: [{ operation: 'x-rule' }],
  });
  for (let n = 0; n < CAMERAS; n++) await manage('PUT', `/devices/camera-${n}`, { siteIds: ['watched'] });
  const { QueueUrl } = await client.sqs.send(new CreateQueueCommand({ QueueName: 'customer' }));
  // Until every function's cache has those.
  await sleep(6000);

  const counts = { erased: 0, replayed: 0, rotations: 0 };
  /** Runs that have ended, and whose recordings may be replayed or erased. */
  const sources = [];
  const erased = [];
  const clips = Array(CAMERAS).fill(0);

  async function consume() {
    const input = { QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: 1 };
    for (const { Body, ReceiptHandle } of (await client.sqs.send(new ReceiveMessageCommand(input))).Messages ?? []) {
      ledger.deliveries.push({ invocation: JSON.parse(Body), text: Body });
      startAnswering(JSON.parse(Body));
      await client.sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
    }
  }

  async function acknowledge() {
    const wish = { operation: 'handed', max: 5, waitSeconds: 1 };
    const { body } = await insist(() => client.request('POST', '/workflows/invocations/claim', { body: wish }));
    for (const { invocation, dispatchId } of body.claims) {
      ledger.deliveries.push({ invocation, text: JSON.stringify(invocation) });
      const path = `/workflows/runs/${invocation.runId}/stages/handed/ack`;
      void insist(() => client.request('POST', path, { body: { dispatchId } }));
    }
  }

  async function erase() {
    await sleep(2000);
    const run = sources[0]?.endedAt < Date.now() - 5000 && sources.shift();
    if (!run) return;
    ledger.opened.splice(
      ledger.opened.findIndex(({ runId }) => runId === run.runId),
      1,
    );
    await manage('DELETE', `/media?key=${encodeURIComponent(run.key)}`);
    counts.erased = erased.push(run);
  }

  async function rotate() {
    await sleep(20_000);
    if (isFinished()) return;
    await rotateDestinationKey(client.stores);
    counts.rotations++;
  }

  /** Only what talks to the emulators themselves may be cut off, when the stack is killed. */
  const tolerant = (routine) => () => routine().catch(() => sleep(200));
  const routines = [tolerant(consume), acknowledge, erase].map(async (routine) => {
    while (!isFinished()) await routine();
  });
  void (async () => {
    while (!isFinished()) await tolerant(rotate)();
  })();

  return {
    counts,
    stopped: () => Promise.all(routines),
    ended: (runs) => sources.push(...runs.filter(({ workflow }) => workflow.name === 'single')),

    /** What a hand-off for this workflow says besides its key. */
    handOffFor(workflow, random) {
      if (workflow !== 'cameras') return { device: { deviceKey: workflow } };
      const camera = Math.floor(random() * CAMERAS);
      // Ten seconds apart, and each four in reverse.
      const recordingTimestamp = 1790258400 + 10 * (clips[camera]++ ^ 3);
      return { device: { deviceKey: `camera-${camera}` }, recordingTimestamp };
    },

    runIdOf: (key, workflow) =>
      automaticRunId(
        key,
        TENANT.organisationId,
        workflow === 'rules' ? tenantWorkflowId(TENANT, workflow) : workflowIdOf(workflow),
      ),

    /** The id of the replay's run, if there is a run to replay. */
    async replay() {
      const source = sources.pop();
      if (!source) return undefined;
      const body = { workflowId: 'trial', deliver: ['other'] };
      counts.replayed++;
      return (await manage('POST', `/workflows/runs/${source.runId}/replay`, body)).runs[0].runId;
    },

    /** Adds to `found` what the stored runs and recordings show to be wrong. */
    async check(found) {
      const { runs, media } = client.stores;
      const all = Object.groupBy((await runs.getAll(ledger.opened)).filter(Boolean), ({ workflow }) => workflow.name);
      found.doubled.push(...breachesIn((all.cameras ?? []).filter(({ endedAt }) => endedAt)));
      for (const { key, runId } of all.picture ?? []) {
        const { artifacts: listed } = await manage('GET', `/media?key=${encodeURIComponent(key)}`);
        if (listed?.length !== 1 || listed[0].size !== Buffer.byteLength(key))
          found.lost.push(`run ${runId} has the artifacts ${JSON.stringify(listed)}`);
      }
      for (const run of erased) {
        if ((await runs.get(run)) || (await media.read(TENANT, run.key)).entries.length > 0)
          found.hung.push(`the recording of run ${run.runId} is not erased`);
      }
    },
  };
}
