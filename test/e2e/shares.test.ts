import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { organisationShare } from '../../lib/contract/identities.ts';
import { sqsRecord } from '../support/events.ts';
import { startReceiver } from '../support/receiver.ts';
import { messagesIn } from '../support/sent.ts';
import { after, manual, selfService, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

// Tenants' own destinations: whose share they take, and where held stages go when they change.

let stack;
let receiver;
const scripts = {};

beforeAll(async () => {
  receiver = await startReceiver(({ path }) => scripts[path.slice(1)]?.());
  const forwarder = selfService({ ask: { completionMode: 'delivered', retryDelays: ['1s'] }, first: {} });
  const sink = { url: `${receiver.url}/events`, headers: { 'Content-Type': 'application/json' } };
  forwarder.integrations = { ops: { provider: 'webhook', destinations: { sink } } };
  stack = await startStack(
    {
      workflows: {
        definitions: {
          ask: manual({ operation: 'ask' }),
          two: manual({ operation: 'first' }, after('inside', 'first'), after('ask', 'inside')),
        },
      },
      // So few that a hanging request which kept its invocation would stop everything.
      services: { ask: { maxConcurrency: 2, maxConcurrencyPerDestination: 2 }, inside: { handler: './inside.ts' } },
      forwarder,
      events: { integration: 'ops', destination: 'sink', types: ['stagewire.destination.up'] },
    },
    {
      files: {
        'inside.ts': "import { defineStage } from 'stagewire/stage'; export const handler = defineStage(() => {});",
      },
    },
  );
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

async function customer(organisationId, projectId = 'yard') {
  const own = await stack.issue({ tenant: { organisationId, projectId }, allProjects: projectId === '*' });
  const request = (method, path = '', body?) => stack.request(method, `/destinations/ask${path}`, { body, ...own });
  return {
    ...own,
    request,
    set: (path, keys?) => request('PUT', '', { provider: 'webhook', url: `${receiver.url}/${path}`, ...keys }),
    health: async () => (await request('GET')).body.health,
    launch: () => stack.launch('ask', {}, own),
    held: (runId) => until(async () => (await stack.run(runId, own)).stages[0].held),
    stateOf: async (runId) => (await stack.ended(runId, own)).state,
  };
}

test("hanging projects share their organisation's lanes, and hanging organisations keep no invocation from a neighbour", async () => {
  const gate = Promise.withResolvers();
  scripts.hang = () => gate.promise;
  const hanging = [];
  async function hang(...names) {
    const own = await customer(...names);
    await own.set('hang', { timeout: '2m', whenDown: 'fail' });
    hanging.push({ own, runId: await own.launch() });
  }
  for (let n = 0; n < 6; n++) await hang('many', `p${n}`);
  for (let n = 0; n < 4; n++) {
    await hang(`stuck${n}`);
    await receiver.first(hanging.at(-1).runId);
  }
  const neighbour = await customer('neighbour');
  await neighbour.set('fine');
  expect(await neighbour.stateOf(await neighbour.launch())).toBe('completed');

  const groups = stack.calls
    .flatMap(messagesIn)
    .filter(({ MessageBody }) => /^\{"operation":"ask".*"many"/.test(MessageBody));
  const share = organisationShare({ organisationId: 'many' });
  expect(new Set(groups.map(({ MessageGroupId }) => MessageGroupId))).toEqual(
    new Set([0, 1].map((n) => `lane.${share}.${n}`)),
  );
  gate.resolve();
  for (const { own, runId } of hanging)
    expect([await own.stateOf(runId), receiver.of(runId).length]).toEqual(['completed', 1]);
});

test('an open run goes on, through a handler too, while no hand-off is taken', async () => {
  const own = await customer('open');
  await own.set('fine');
  await stack.request('PUT', '/destinations/first', { ...own, body: { provider: 'webhook', url: receiver.url } });
  const gate = Promise.withResolvers();
  const isOfHandOffs = ({ operation, input }) => operation === 'ReceiveMessage' && input.QueueUrl.includes('workflows');
  const stopped = Promise.withResolvers();
  onTestFinished(
    stack.intercept((call) => {
      if (!isOfHandOffs(call)) return undefined;
      stopped.resolve();
      return gate.promise;
    }),
  );
  onTestFinished(() => gate.resolve());
  await stopped.promise;
  const runId = await stack.launch('two', {}, own);
  await receiver.first(runId);
  await stack.callback(runId, 'first', { result: {} }, own);
  expect(await own.stateOf(runId)).toBe('completed');
});

describe.concurrent('when a destination changes', () => {
  test("stages that wait at the organisation's paused one go to the one that their project sets", async ({
    expect,
  }) => {
    const [organisation, project, sibling] = [
      await customer('chain', '*'),
      await customer('chain'),
      await customer('chain', 'dock'),
    ];
    await organisation.set('wide');
    await organisation.request('POST', '/pause');
    const [moving, staying] = [await project.launch(), await sibling.launch()];
    await Promise.all([project.held(moving), sibling.held(staying)]);
    await project.set('own');
    expect([await project.stateOf(moving), receiver.of(moving).map(({ path }) => path)]).toEqual([
      'completed',
      ['/own'],
    ]);
    await expect.poll(organisation.health).toMatchObject({ state: 'paused', held: 1 });
  });

  test("those of a project that deletes its own go to its organisation's", async () => {
    const [organisation, project] = [await customer('merged', '*'), await customer('merged')];
    await Promise.all([organisation.set('wide'), project.set('own')]);
    await project.request('POST', '/pause');
    const runId = await project.launch();
    await project.held(runId);
    await project.request('DELETE');
    expect([await project.stateOf(runId), receiver.of(runId).map(({ path }) => path)]).toEqual([
      'completed',
      ['/wide'],
    ]);
    await project.set('own');
    expect((await project.health()).state).toBe('healthy');
  });

  test('a webhook that is down and becomes pulled is up, says so, and has its stages claimed', async ({ expect }) => {
    scripts.broken = () => 503;
    const own = await customer('switching');
    await own.set('broken');
    const runIds = await Promise.all([own.launch(), own.launch(), own.launch()]);
    await expect.poll(own.health).toMatchObject({ state: 'down' });
    await own.request('PUT', '', { provider: 'pull' });
    await expect.poll(own.health).toMatchObject({ state: 'healthy', held: 3 });
    const claimed = [];
    const body = { operation: 'ask', max: 3, waitSeconds: 1 };
    await until(
      async () =>
        claimed.push(
          ...((await stack.request('POST', '/workflows/invocations/claim', { ...own, body })).body.claims ?? []),
        ) === 3,
    );
    expect(claimed.map(({ invocation }) => invocation.runId).sort()).toEqual(runIds.sort());
    const { headers, invocation } = await until(() => receiver.requests.find(({ path }) => path === '/events'));
    expect([invocation.data.tenant.organisationId, headers['content-type']]).toEqual(['switching', 'application/json']);
  });
});

test("a handler's large message that is missing is a dead letter at once", async () => {
  const s3Key = 'messages/kcloud-inside-queue.fifo/gone.json';
  const pointer = [
    'software.amazon.payloadoffloading.PayloadS3Pointer',
    { s3BucketName: stack.outputs.DocumentsBucket, s3Key },
  ];
  // S3 tells only a role that may list the bucket that an object is missing.
  const refuse = { name: 'AccessDenied', message: 'Access Denied', status: 403 };
  onTestFinished(stack.intercept(({ input }) => (input.Key === s3Key ? { refuse } : undefined)));
  const { functionId, queueArn, queueUrl } = stack.live.deployment.mappings.find((each) =>
    each.queueUrl.includes('inside'),
  );
  await stack.live.functions.invoke(functionId, { Records: [sqsRecord(queueArn, pointer)] });
  expect((await stack.takeDeadLetter(queueUrl)).MessageAttributes.reason.StringValue).toContain('a missing object');
});
