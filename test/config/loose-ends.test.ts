import { describe, expect, test } from 'vitest';
import { nearest } from '../../lib/input/findings.ts';
import { load } from '../support/config.ts';

const messagesOf = (files) => load(files).warnings.map(({ message }) => message);
const workflows = (stage = {}) => ({ definitions: { w: { stages: [{ operation: 'ask', ...stage }] } } });
const to = (destination, more = {}) => ({ operation: 'ask', integration: 'acme', destination, ...more });
const forwarder = (names, bindings) => ({
  integrations: {
    acme: {
      provider: 'webhook',
      destinations: Object.fromEntries(names.map((name) => [name, { url: 'https://a.example' }])),
    },
  },
  bindings,
});

describe("Hub's earlier chart", () => {
  const env = { FORWARDER_OPERATION: 'ask', FORWARDER_COMPLETION_MODE: 'delivered' };
  const rabbitmqDestination = {
    ...{ host: 'mq.example:5671', username: 'hub', password: 'HUSH', queue: 'out' },
    ...{ virtualHost: 'prod', tls: true, declareQueue: false },
  };
  const callback = { baseURL: 'https://api.example' };
  const values = (service) => ({
    'values.yaml': { kerberoshub: { workflows: workflows(), services: { forwarder: service } } },
  });

  test.each([
    ['a map', env],
    ['a list', Object.entries(env).map(([name, value]) => ({ name, value }))],
  ])('gives the binding that it describes, with env as %s', (_, env) => {
    const { config, literalSecrets, warnings } = load(values({ env, rabbitmqDestination, callback }));
    expect(config).toMatchObject({
      callbackBaseUrl: 'https://api.example',
      bindings: [{ operation: 'ask', completionMode: 'delivered' }],
      destinations: [{ queue: 'out', vhost: 'prod', declareQueue: false }],
    });
    expect(literalSecrets).toEqual({ FORWARDER_RABBITMQ_PASSWORD: 'HUSH' });
    expect(JSON.stringify([config, warnings])).not.toContain('HUSH');
    expect(warnings).toHaveLength(1);
  });

  test('gets a warning for each variable that makes no binding, or is not read', () => {
    expect(messagesOf(values({ env, rabbitmqDestination: { host: '', queue: '' } }))).toEqual([
      expect.stringMatching(/FORWARDER_OPERATION makes no binding; set FORWARDER_RABBITMQ_HOST/),
      expect.stringMatching(/FORWARDER_COMPLETION_MODE makes no binding/),
    ]);
    expect(messagesOf(values({ env, rabbitmqDestination: { ...rabbitmqDestination, tsl: true } }))).toContainEqual(
      expect.stringMatching(/_TSL is not read; did you mean "FORWARDER_RABBITMQ_TLS"/),
    );
  });
});

test("a destination that a later file's bindings leave unused gets a warning", () => {
  const first = {
    workflows: workflows(),
    forwarder: forwarder(['one', 'two'], [to('one'), to('two', { organisationId: 'o' })]),
  };
  expect(messagesOf({ 'a.yaml': first })).toEqual([]);
  expect(messagesOf({ 'a.yaml': first, 'b.yaml': { forwarder: { bindings: [to('two')] } } })).toEqual([
    expect.stringMatching(/^forwarder.integrations.acme.destinations.one is in no binding/),
  ]);
});

test.each([
  [
    {},
    { maxRetries: 100, retryDelays: ['6h'] },
    [expect.stringMatching(/25d, but its stage times out after (1d|24h)/)],
  ],
  [{ timeout: '30d' }, { maxRetries: 100, retryDelays: ['6h'] }, []],
  [{}, { maxRetries: 4, retryDelays: ['6h'] }, []],
  [{ timeout: '1m' }, {}, []],
])('a stage %j with the retries %j', (stage, retries, expected) => {
  expect(messagesOf({ workflows: workflows(stage), forwarder: forwarder(['one'], [to('one', retries)]) })).toEqual(
    expected,
  );
});

test('two swapped letters are one slip, also in a short name', () => {
  expect(['nmae', 'dya', 'NAME', 'mane'].map((name) => nearest(name, ['name', 'day']))).toEqual([
    'name',
    'day',
    'name',
    undefined,
  ]);
});

test('a result in the response gets a warning where no callback is awaited', () => {
  const messages = (completionMode) => {
    const answering = forwarder(['one'], [to('one', { completionMode })]);
    answering.integrations.acme.destinations.one.resultInResponse = true;
    return messagesOf({ 'stagewire.yaml': { workflows: workflows(), forwarder: answering } });
  };
  expect(messages('delivered')).toEqual([
    expect.stringMatching(/completionMode is delivered, so .*resultInResponse is ignored/),
  ]);
  expect(messages('callback')).toEqual([]);
});
