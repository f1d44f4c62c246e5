import { setTimeout as sleep } from 'node:timers/promises';
import { resultBody, TENANT } from '../support/client.ts';
import { after, webhooks } from '../support/stack.ts';

// The workflows, and the worker's manners, that fault injection and chaos share.

export const HANDLER = `
import { defineStage } from 'stagewire/stage';
export const handler = defineStage(async ({ inputs, results }, { putArtifact }) => {
  if (inputs.picture) await putArtifact('frame.jpg', new TextEncoder().encode(inputs.picture));
  return { result: inputs.echo ? inputs : { saw: Object.keys(results) } };
});`;

/** Deadlines are far off, so that only a repair, never a timeout, can end a run whose dispatch went missing. */
const WORKFLOWS = {
  single: [{ operation: 'ask' }],
  chain: [{ operation: 'ask' }, after('tell', 'ask')],
  inside: [{ operation: 'ask' }, after('inside', 'ask')],
  join: [{ operation: 'ask' }, { operation: 'other' }, after('tell', ['ask', 'other'], { needsMode: 'all' })],
  fallback: [{ operation: 'ask' }, after('tell', { operation: 'ask', outcome: 'failed' })],
  silent: [{ operation: 'silent', timeout: '1s' }, after('tell', { operation: 'silent', outcome: 'failed' })],
  empty: [],
};

/** Their destinations are stored by the tenant, limited, or pulled. */
const TENANT_WORKFLOWS = {
  own: [{ operation: 'own' }],
  limited: [{ operation: 'limited' }],
  pulled: [{ operation: 'pulled' }],
  handed: [{ operation: 'handed' }],
  answered: [{ operation: 'answered' }],
};

/** The stages' states in which a run may end, unless it was cancelled. */
export const ENDINGS = {
  single: ['resolved'],
  chain: ['resolved,resolved'],
  inside: ['resolved,resolved'],
  join: ['resolved,resolved,resolved'],
  fallback: ['resolved,skipped', 'failed,resolved'],
  silent: ['timedOut,resolved'],
  ...Object.fromEntries(Object.keys(TENANT_WORKFLOWS).map((key) => [key, ['resolved']])),
};

/** A hand-off's device names its workflow. */
export function worldConfig(url, rest = {}) {
  const definitions = Object.entries(WORKFLOWS).map(([key, stages]) => [
    key,
    { triggers: [{ devices: [{ key }] }], stages },
  ]);
  const patient = { maxRetries: 50, retryDelays: [0] };
  const bindings = { ask: patient, other: patient, silent: patient, tell: { ...patient, completionMode: 'delivered' } };
  return {
    workflows: { definitions: Object.fromEntries(definitions) },
    services: { inside: { handler: './inside.ts' } },
    forwarder: webhooks(url, bindings, { headersFromEnv: { Authorization: 'WORKER_KEY' } }),
    ...rest,
  };
}

/** The same world, with more kinds of destination. A tenant has to store the one for `own`. */
export function platformConfig(url, { rateLimit = 50, heartbeatTimeout = '1s', ...rest } = {}) {
  const config = worldConfig(url, rest);
  const { integrations, bindings } = config.forwarder;
  for (const [key, stages] of Object.entries(TENANT_WORKFLOWS)) {
    config.workflows.definitions[key] = { triggers: [{ devices: [{ key }] }], stages };
  }
  integrations.inside = { provider: 'pull', destinations: { pulled: { heartbeatTimeout } } };
  integrations.test.destinations.limited = { url, rateLimit, maxConcurrency: 4 };
  integrations.test.destinations.answered = { url, resultInResponse: true };
  const patient = { maxRetries: 50, retryDelays: [0] };
  bindings.push(
    { ...patient, operation: 'own', selfService: true, completionMode: 'delivered' },
    { ...patient, operation: 'limited', integration: 'test', destination: 'limited', completionMode: 'delivered' },
    { ...patient, operation: 'answered', integration: 'test', destination: 'answered' },
    { ...patient, operation: 'pulled', integration: 'inside', destination: 'pulled' },
    { ...patient, operation: 'handed', integration: 'inside', destination: 'pulled', completionMode: 'delivered' },
  );
  return config;
}

/** Adds uploads, whose keys name their workflow, and events, for `url` and a bus. */
export function integrated(config, url) {
  config.forwarder.integrations.test.destinations.events = { url };
  return {
    ...config,
    media: { uploads: [{ pattern: 'uploads/{deviceKey}/*.mp4', ...TENANT }] },
    events: { integration: 'test', destination: 'events', bus: 'default', maxRetries: 50, retryDelays: [0] },
  };
}

export const uploadKey = (workflow, name) => `uploads/${workflow}/${name} +%.mp4`;

/** Claims what there is, and notes it as delivered. */
export async function pull(client, ledger, body = {}) {
  const ask = () =>
    client.request('POST', '/workflows/invocations/claim', { body: { operation: 'pulled', waitSeconds: 1, ...body } });
  const invocations = (await insist(ask)).body.claims.map(({ invocation }) => invocation);
  ledger.deliveries.push(...invocations.map((invocation) => ({ invocation, text: JSON.stringify(invocation) })));
  return invocations;
}

/** Answers a delivery with its result, which is the same each time. */
export function respondWithResult({ invocation }, response, output = 'small') {
  const { runId, stage } = invocation;
  response.writeHead(200).end(JSON.stringify(resultBody(stage.operation, OUTPUTS[output](`said ${runId}`))));
}

export const SECRETS = { WORKER_KEY: 'Basic for-the-worker' };

/** Repeats a request as a worker should: until the answer is neither a 5xx nor a broken connection. */
export async function insist(request) {
  for (let wait = 20; ; wait = Math.min(2 * wait, 1000)) {
    const response = await request().catch(() => undefined);
    if (response && response.status < 500) return response;
    await sleep(wait);
  }
}

export const OUTPUTS = {
  small: (stamp) => ({ result: { stamp } }),
  large: (stamp) => ({ result: { stamp, pad: 'x'.repeat(5000) } }),
  blocks: (stamp, startTimestamp = 1790258401) => ({
    payload: {
      blocks: [{ type: 'marker', data: { name: stamp, startTimestamp, description: 'x'.repeat(9000) } }],
    },
  }),
};

/** Posts a result until it is answered, and notes the answer. */
export async function postResult(client, ledger, { runId, operation, stamp, output = 'small' }) {
  const { status } = await insist(() => client.callback(runId, operation, OUTPUTS[output](stamp)));
  ledger.answers.push({ runId, operation, status, stamp });
  return status;
}

/** A message that nobody deleted or postponed comes back after `seconds`, not after the queue's own minutes. */
export function shortVisibility(call, seconds) {
  if (call.operation !== 'ReceiveMessage' || call.caller === 'local') return undefined;
  return withInput(call, { VisibilityTimeout: seconds });
}

export const withInput = (call, changes) => ({ body: Buffer.from(JSON.stringify({ ...call.input, ...changes })) });
