import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { writeBundle } from '../../lib/cdk/bundle.ts';
import { LIMITS } from '../../lib/contract/limits.ts';
import { pumpText } from '../../lib/contract/messages.ts';
import { functionEnvironment } from '../../lib/local/functions.ts';
import { VARIABLES } from '../../lib/platform/variables.ts';
import { idOf, rowsOf } from '../support/backlog.ts';
import { handOff, resultBody, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { REFUSAL } from '../support/refusal.ts';
import { after, manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { DEPLOYED_PACE, documentOf, median, sideBySide, startDriver, timed } from './rig.ts';

const STARTS = 61;
const BATCH = 10;
const NEARLY_1_MIB = LIMITS.callbackBytes - 1000;
const operations = (count) => Array.from({ length: count }, (_, n) => `s${n}`);

/** `coldStart` and `memory`: each function's real bundle, in a fresh process. */
export async function measureFootprint() {
  const driver = await startDriver();
  const gather = (last, count) =>
    manual(
      ...operations(count).map((operation) => ({ operation })),
      after(last, operations(count), { needsMode: 'all' }),
    );
  const flagged = (count) =>
    manual(
      ...operations(count).map((operation) => ({ operation })),
      after(
        'outside',
        operations(count).map((name) => ({ condition: { path: `results.${name}.ok`, op: 'eq', value: true } })),
        { needsMode: 'all' },
      ),
    );
  const bindings = Object.fromEntries(operations(30).map((operation) => [operation, { fields: {} }]));
  const forwarder = webhooks(driver.url, {
    ...bindings,
    everything: {},
    parts: { fields: Object.fromEntries(operations(30).map((name) => [name, { path: `results.${name}.ok` }])) },
    pumped: { destination: 'limited' },
  });
  // It keeps each request for a while, so that the pump has as many open as it will.
  const patient = await startReceiver(() => {
    patient.requests.length = 0;
    pumped++;
    return sleep(3000);
  });
  let pumped = 0;
  forwarder.integrations.test.destinations.limited = { url: patient.url, maxConcurrency: 100 };
  const stack = await startStack(
    {
      workflows: {
        definitions: {
          one: manual({ operation: 's0' }),
          forwarded: gather('everything', 7),
          pumped: gather('pumped', 7),
          internal: gather('outside', 11),
          reaching: gather('parts', 30),
          ...Object.fromEntries([10, 30].map((count) => [`flags${count}`, flagged(count)])),
        },
      },
      // Nothing consumes this queue, so that the probe is the one to deliver.
      services: { everything: { enabled: false }, parts: { enabled: false } },
      forwarder,
    },
    // No sweep may wake the stack's engine for a run that the probe is to route.
    { pace: { ...DEPLOYED_PACE, minuteMs: 3_600_000 } },
  );
  // Nor may the stack's pump take the backlog that the probe is to drain.
  stack.intercept(({ operation, input }) =>
    operation === 'ReceiveMessage' && input.QueueUrl.includes('pumps') ? REFUSAL : undefined,
  );
  const specOf = (name) => stack.live.deployment.functions.find((spec) => spec.name === name);

  async function probe(name, event?, directory = specOf(name).directory) {
    const spec = specOf(name);
    const env = functionEnvironment(spec, { AWS_ENDPOINT_URL: stack.aws.endpoint, [VARIABLES.allowLoopback]: '1' });
    // Lambda sizes the heap from the function's memory.
    const heap = [
      `--max-old-space-size=${Math.round(spec.memoryMb * 0.9)}`,
      `--max-semi-space-size=${Math.round(spec.memoryMb * 0.05)}`,
    ];
    const args = [
      ...heap,
      join(import.meta.dirname, 'probe.mjs'),
      join(directory, 'index.mjs'),
      ...(event ? [stack.folder.write('event.json', event)] : []),
    ];
    const { stdout } = await promisify(execFile)(process.execPath, args, { env });
    const report = JSON.parse(stdout.trim().split('\n').at(-1));
    if (report.status >= 300 || report.failures?.length > 0 || /"level":"(WARN|ERROR)"/.test(stdout))
      throw new Error(`${name} failed:\n${stdout}`);
    return report;
  }

  const received =
    (count, queue) =>
    (...bodies) => ({
      Records: bodies.map((body) => ({
        messageId: randomUUID(),
        body: typeof body === 'string' ? body : JSON.stringify(body),
        attributes: { MessageGroupId: randomUUID(), ApproximateReceiveCount: count, SentTimestamp: String(Date.now()) },
        eventSourceARN: `arn:aws:sqs:us-east-1:000000000000:${queue}`,
      })),
    });
  // The engine sends a run's dispatches again for a message that has come back. The forwarder would leave one to the pump.
  const [queued, fresh] = [received('2', 'kcloud-workflows-queue.fifo'), received('1', 'kcloud-s0-queue.fifo')];
  const http = (httpMethod, runId, body?) => ({
    httpMethod,
    path: `/workflows/runs/${runId}`,
    headers: { authorization: `Bearer ${stack.token}` },
    body,
  });
  const large = documentOf(NEARLY_1_MIB);

  async function gathered(workflow, count) {
    const runId = await stack.launch(workflow, { inputs: large });
    for (const operation of operations(count)) await stack.callback(runId, operation, { result: large });
    await stack.stage(
      runId,
      { internal: 'outside', forwarded: 'everything', pumped: 'pumped' }[workflow],
      'dispatched',
    );
    return runId;
  }

  /** A run whose stages have each posted 1 MiB of `0.0`. With `unrouted`, the stack's own engine has seen none of them. */
  async function withZeros(workflow, count, { unrouted = false } = {}) {
    const runId = await stack.launch(workflow);
    for (const operation of operations(count))
      await stack.stage(runId, operation, ({ attempts }) => attempts.length > 0);
    const isWake = (call) => unrouted && stack.functionOf(call) === 'callback' && call.operation === 'SendMessage';
    const remove = stack.intercept((call) =>
      isWake(call) ? { refuse: { name: 'InternalFailure', message: 'kept back' } } : undefined,
    );
    for (const operation of operations(count)) {
      const text = JSON.stringify(resultBody(operation, { result: { ok: true, operation, n: [] } }));
      const body = text.replace('[]', `[${'0.0,'.repeat(NEARLY_1_MIB / 4)}0]`);
      await stack.request('POST', `/workflows/runs/${runId}`, { body });
    }
    remove();
    return runId;
  }

  async function routing(count) {
    const runId = await withZeros(`flags${count}`, count, { unrouted: true });
    const { stages } = await stack.stores.runs.get({ runId, tenant: TENANT });
    if (stages.some(({ routed }) => routed)) throw new Error("the stack's engine got to the run first");
    let report;
    const ms = await timed(async () => {
      report = await probe('engine', queued({ runId, user: TENANT, stagewire: { wake: true } }));
    });
    await stack.stage(runId, 'outside', ({ state }) => state !== 'waiting');
    return { ...report, ms };
  }

  async function pumping(count) {
    for (let n = 0; n < count; n++) await stack.stage(await gathered('pumped', 7), 'pumped', ({ held }) => held);
    await until(async () => (await rowsOf(stack, 'limited')).length === count);
    const report = await probe('pump', received('1', 'stagewire-pumps')(pumpText(idOf('limited'))));
    if (pumped !== count) throw new Error(`the pump delivered ${pumped} of ${count}`);
    return report;
  }

  try {
    const baseline = stack.folder.file('baseline');
    mkdirSync(baseline);
    writeBundle(baseline, { entry: join(import.meta.dirname, 'clients-only.ts') });
    const start = (name, directory?) => async () => (await probe(name, undefined, directory)).startMs;
    const starts = await sideBySide(STARTS, {
      clientsOnly: start('engine', baseline),
      engine: start('engine'),
      forwarder: start('forwarder'),
      callback: start('callback'),
    });
    const { clientsOnly, ...ours } = Object.fromEntries(
      Object.entries(starts).map(([name, times]) => [name, median(times)]),
    );

    const boxes = Array.from({ length: 26_000 }, (_, frame) => ({ frame, x: 1, y: 1, w: 1, h: 1 }));
    const detection = {
      source: { runId: 'r' },
      coordinateSpace: 'pixel',
      media: { width: 7, height: 7 },
      tracks: [{ id: 1, boxes }],
    };
    const respelled = JSON.stringify(resultBody('s0', { result: { n: [] } })).replace(
      '[]',
      `[${'1.0,'.repeat(NEARLY_1_MIB / 4)}1]`,
    );
    const callback = async (body) => probe('callback', http('POST', await stack.launch('one'), body));
    const [forwarded, dispatches, wakes] = [[], [], []];
    for (let n = 0; n < BATCH; n++) {
      forwarded.push(await gathered('forwarded', 7));
      dispatches.push((await stack.take(stack.stageQueueUrls.everything)).Body);
      wakes.push({ runId: await gathered('internal', 11), user: TENANT, stagewire: { wake: true } });
    }
    const [ten, thirty] = [await routing(10), await routing(30)];
    await withZeros('reaching', 30);
    const reaching = (await stack.take(stack.stageQueueUrls.parts)).Body;
    const peaks = {
      'engine, conditions on thirty results of 1 MiB': thirty,
      'forwarder, fields in thirty results of 1 MiB': await probe('forwarder', fresh(reaching)),
      'engine, five hand-offs of 1 MiB': await probe(
        'engine',
        queued(...operations(5).map(() => handOff({ origin: 'manual', workflowId: 'one', inputs: large }))),
      ),
      'engine, ten dispatches of 12 MiB': await probe('engine', queued(...wakes)),
      'callback, a detection of 1 MiB': await callback(
        JSON.stringify(resultBody('s0', { payload: { blocks: [{ type: 'detection', data: detection }] } })),
      ),
      'callback, 1 MiB of 1.0': await callback(respelled),
      'forwarder, ten invocations of 8 MiB': await probe('forwarder', fresh(...dispatches)),
      'pump, twenty invocations of 8 MiB': await pumping(2 * BATCH),
      'api, a run of 8 MiB': await probe('api', http('GET', forwarded[0])),
    };
    const peakMb = Object.fromEntries(Object.entries(peaks).map(([name, report]) => [name, report.peakMb]));
    return {
      values: { coldStart: Math.max(...Object.values(ours)) / clientsOnly, memory: Math.max(...Object.values(peakMb)) },
      details: { startMs: { clientsOnly, ...ours }, peakMb, routingMs: { '10 MiB': ten.ms, '30 MiB': thirty.ms } },
    };
  } finally {
    await Promise.all([stack.stop(), driver.stop(), patient.stop()]);
  }
}
