import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { SECRET_MAX_AGE } from '../../lib/platform/secrets.ts';
import { REPAIR_AFTER } from '../../lib/platform/services.ts';
import { handOff, resultBody, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, webhooks } from '../support/stack.ts';

// What every measurement shares: the workflows, a worker, and some arithmetic.

/** A deployment's own waits, in place of the local stack's shorter ones. */
export const DEPLOYED_PACE = { minuteMs: 60_000, repairAfterMs: REPAIR_AFTER, secretMaxAgeMs: SECRET_MAX_AGE };

export const chain = (length) =>
  Array.from({ length }, (_, n) => (n === 0 ? { operation: 's0' } : after(`s${n}`, `s${n - 1}`)));

/** A hand-off's device names its workflow. Every operation is a callback stage that is sent the inputs. */
export function benchConfig(url, workflows, bindings = {}, destination = {}) {
  const operations = Object.values(workflows).flatMap((stages) => stages.map(({ operation }) => operation));
  const definitions = Object.entries(workflows).map(([key, stages]) => [
    key,
    { triggers: [{ devices: [{ key }] }], stages },
  ]);
  const usual = Object.fromEntries(
    operations.map((operation) => [operation, { fields: { inputs: { path: 'inputs' } } }]),
  );
  return {
    workflows: { definitions: Object.fromEntries(definitions) },
    forwarder: webhooks(url, { ...usual, ...bindings }, destination),
  };
}

/** Classifier-like JSON of about `bytes`. */
export function documentOf(bytes) {
  const traject = Array.from({ length: Math.floor((bytes - 40) / 20) }, (_, n) => [
    1000 + (n % 900),
    400 + (n % 500),
    1900,
    900,
  ]);
  return { properties: ['person'], traject };
}

const agent = new Agent({ keepAlive: true });

/** `fetch` costs several times the CPU, and the load shares the machine with what it measures. */
export function post(url, body, headers = {}) {
  return new Promise((resolve, reject) => {
    const options = { method: 'POST', agent, headers: { 'content-type': 'application/json', ...headers } };
    request(url, options, (response) => response.resume().on('end', () => resolve(response.statusCode)))
      .on('error', reject)
      .end(body);
  });
}

/** Plays producer and worker. */
export async function startDriver() {
  const waiting = new Map();
  const receiver = await startReceiver(({ invocation }) => {
    receiver.requests.length = 0;
    waiting.get(invocation.runId)?.(performance.now());
  });
  const delivery = (runId) => new Promise((resolve) => waiting.set(runId, resolve));

  /** Takes one run through a chain of `stages`. Returns the milliseconds from each cause to its invocation. */
  async function run(
    client,
    workflow,
    { stages = 1, inputBytes = 1024, result = { decision: 'allow' }, beforeResult } = {},
  ) {
    const body = handOff({ device: { deviceKey: workflow }, inputs: { classify: documentOf(inputBytes) } });
    const runId = automaticRunId(body.key, TENANT.organisationId, workflowIdOf(workflow));
    const latencies = [];
    let [arrival, since] = [delivery(runId), performance.now()];
    await client.enqueue(body);
    for (let n = 0; n < stages; n++) {
      latencies.push((await arrival) - since);
      await beforeResult?.(runId, n);
      const text = JSON.stringify(resultBody(`s${n}`, { result }));
      [arrival, since] = [delivery(runId), performance.now()];
      const status = await post(`${client.apiUrl}/workflows/runs/${runId}`, text, {
        authorization: `Bearer ${client.token}`,
      });
      if (status !== 202) throw new Error(`a callback got ${status}`);
    }
    waiting.delete(runId);
    return { runId, latencies };
  }
  return { url: receiver.url, run, stop: receiver.stop };
}

export function percentile(values, fraction) {
  return values.toSorted((a, b) => a - b)[Math.ceil(fraction * values.length) - 1];
}

export const median = (values) => percentile(values, 0.5);
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Does `work` `count` times, `width` at a time. */
export async function inParallel(count, width, work) {
  let started = 0;
  await Promise.all(
    Array.from({ length: width }, async () => {
      while (started++ < count) await work();
    }),
  );
}

/** Starts `work` `count` times at a steady rate, however long each takes. */
export async function atRate(count, perSecond, work) {
  const results = [];
  for (let n = 0; n < count; n++) {
    results.push(work());
    await sleep(1000 / perSecond);
  }
  return Promise.all(results);
}

/** Measures each side in turn, `rounds` times, so that a slow minute of the machine falls on all. */
export async function sideBySide(rounds, sides) {
  const results = Object.fromEntries(Object.keys(sides).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of Object.entries(sides)) results[name].push(await measure());
  }
  return results;
}
