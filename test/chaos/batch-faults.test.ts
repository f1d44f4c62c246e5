import { expect, test } from 'vitest';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { handOff, TENANT } from '../support/client.ts';
import { sqsRecord } from '../support/events.ts';
import { until } from '../support/until.ts';
import { SHARED, useInjection } from './injection.ts';
import { worldConfig } from './world.ts';

// A fault at a call that several messages share.

const rig = useInjection(worldConfig, () => 202);

/** Gives a function a batch as Lambda does: what it does not finish comes again. */
async function consume(name, queue, messages) {
  const { id } = rig.stack.live.deployment.functions.find((each) => each.name === name);
  let Records = messages.map((message) => sqsRecord(`arn:aws:sqs:us-east-1:000000000000:${queue}`, message));
  for (let receives = 2; Records.length > 0; receives++) {
    const answer = await rig.stack.live.functions.invoke(id, { Records }).catch(() => undefined);
    Records = Records.filter(
      ({ messageId }) => answer?.batchItemFailures.some(({ itemIdentifier }) => itemIdentifier === messageId) ?? true,
    ).map((record) => ({ ...record, attributes: { ...record.attributes, ApproximateReceiveCount: `${receives}` } }));
  }
}

async function threeRunsTogether() {
  const bodies = Array.from({ length: 3 }, () => handOff({ device: { deviceKey: 'single' } }));
  const runIds = bodies.map(({ key }) => automaticRunId(key, TENANT.organisationId, workflowIdOf('single')));
  rig.ledger.opened.push(...runIds.map((runId) => ({ runId, tenant: TENANT })));
  await consume('engine', 'kcloud-workflows-queue.fifo', bodies);
  await until(async () => (await Promise.all(runIds.map(rig.stored))).every((run) => run.attempts[0]), 30_000);
  const about = (rest) => runIds.map((runId) => ({ runId, user: TENANT, ...rest }));
  await consume('forwarder', 'kcloud-ask-queue.fifo', about({ operation: 'ask', stagewire: { round: 1 } }));
  await consume('engine', 'kcloud-workflows-queue.fifo', about({ stagewire: { wake: true } }));
  for (const runId of runIds) await rig.answer(runId, 'a');
  await Promise.all(runIds.map(rig.ended));
}

rig.testEveryFault({ 'three runs in one batch': threeRunsTogether }, () => SHARED);

test('the shared calls have had their faults', () => {
  // A pump shares its reads too, where a fault has sent two of the stages to it in the same moment.
  const sites = [...rig.faulted].filter((site) => !site.startsWith('pump'));
  expect(sites.sort()).toEqual(['engine BatchGetItem', 'engine SendMessageBatch', 'forwarder BatchGetItem']);
});
