import { afterAll, beforeAll, expect } from 'vitest';
import { PASSWORD } from './broker.ts';
import { freePorts } from './ports.ts';
import { startReceiver } from './receiver.ts';
import { manual, startStack } from './stack.ts';
import { invocationFor, newSigningSecret, signed } from './workers.ts';

const SECRET = newSigningSecret();
/** Resolves `stagewire/worker` to its source, which spares these tests a build. */
export const FROM_SOURCE = '--conditions=stagewire-source';

/** A stack with a workflow for each kind of example worker, and the variables that such a worker needs. */
export function useExampleStack(brokerPort = () => 9) {
  let stack;
  let receiver;
  let port;
  const env = {};

  beforeAll(async () => {
    [port] = await freePorts(1);
    receiver = await startReceiver();
    const fields = { seen: { path: 'inputs.classify.properties' } };
    const bind = (operation, integration, more = {}) => ({
      operation,
      integration,
      destination: operation,
      fields,
      ...more,
    });
    const destinations = {
      hook: { url: `http://127.0.0.1:${port}/`, signingSecretFromEnv: 'SECRET' },
      held: { url: receiver.url },
    };
    const rabbit = {
      ...{ host: `127.0.0.1:${brokerPort()}`, tls: false },
      ...{ username: 'forwarder', passwordFromEnv: 'PASSWORD', queue: 'invocations' },
    };
    stack = await startStack(
      {
        workflows: {
          definitions: Object.fromEntries(
            ['hook', 'held', 'rabbit'].map((operation) => [operation, manual({ operation })]),
          ),
        },
        forwarder: {
          integrations: {
            web: { provider: 'webhook', destinations },
            amqp: { provider: 'rabbitmq', destinations: { rabbit } },
          },
          bindings: [bind('hook', 'web'), bind('held', 'web', { includeSignedUrl: true }), bind('rabbit', 'amqp')],
        },
      },
      { env: { SECRET, PASSWORD } },
    );
    const { token } = await stack.issue({ scopes: ['workflow-runs.update'] });
    Object.assign(env, {
      STAGEWIRE_API_URL: stack.apiUrl,
      STAGEWIRE_TOKEN: token,
      STAGEWIRE_SIGNING_SECRET: SECRET,
      PORT: String(port),
    });
    Object.assign(rig, { stack, receiver });
  });
  afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

  const finish = async (workflow, overrides?) => stack.ended(await stack.launch(workflow, overrides));
  const deliver = async (init) => (await fetch(`http://127.0.0.1:${port}/`, init)).status;

  async function expectWebhookWorker() {
    expect(await finish('hook')).toMatchObject({ state: 'completed', results: { hook: { decision: 'review' } } });
    const car = await finish('hook', { inputs: { classify: { properties: ['car'] } } });
    expect(car.results.hook).toEqual({ decision: 'allow' });
    expect(await deliver(signed(newSigningSecret(), invocationFor(stack.apiUrl)))).toBe(401);
    expect(await deliver(signed(SECRET, invocationFor(stack.apiUrl), new Date(0)))).toBe(401);
    expect(await deliver(signed(SECRET, '[]'))).toBe(400);
    const before = receiver.requests.length;
    expect(await deliver(signed(SECRET, invocationFor(receiver.url)))).toBe(422);
    expect(receiver.requests).toHaveLength(before);
    // The API has no such run.
    expect(await deliver(signed(SECRET, invocationFor(stack.apiUrl)))).toBe(422);
  }

  const rig = { stack, receiver, env, finish, expectWebhookWorker };
  return rig;
}
