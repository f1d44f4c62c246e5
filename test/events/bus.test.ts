import { createServer } from 'node:http';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { putOnBus } from '../../lib/events/bus.ts';
import { close, listen, readBody } from '../../lib/local/http.ts';

const EVENT = { source: 'stagewire', type: 'stagewire.run.ended', time: '2026-09-24T14:00:00.000Z' };
const arnOf = (name) => `arn:aws:events:eu-west-1:111122223333:event-bus/${name}`;
const LOOKS = { missing: 'ResourceNotFoundException', foreign: 'AccessDeniedException' };
const calls = [];

const server = createServer(async (request, response) => {
  const { Name, Entries } = JSON.parse(String(await readBody(request)));
  const bus = (Name ?? Entries[0].EventBusName).split('/')[1];
  calls.push({ bus, ...request.headers });
  if (Name) return response.writeHead(LOOKS[bus] ? 400 : 200).end(JSON.stringify({ __type: LOOKS[bus] }));
  const entry = bus === 'busy' ? { ErrorCode: 'ThrottlingException', ErrorMessage: 'slow down' } : { EventId: '1' };
  response.end(JSON.stringify({ Entries: [entry] }));
});
beforeAll(async () => void vi.stubEnv('AWS_ENDPOINT_URL', await listen(server, 0)));
afterAll(() => {
  vi.unstubAllEnvs();
  return close(server);
});

test("an entry that EventBridge refuses within a 200 is not delivered, and the call is for the bus's region", async () => {
  expect(await putOnBus(arnOf('busy'), EVENT)).toEqual({
    outcome: 'unavailable',
    error: 'EventBridge refused it: ThrottlingException: slow down',
  });
  expect(calls.at(-1).authorization).toContain('/eu-west-1/events/');
});

test('a bus that does not exist is named, and gets no event to drop', async () => {
  const { outcome, error } = await putOnBus(arnOf('missing'), EVENT);
  expect([outcome, error]).toEqual(['unavailable', expect.stringContaining('event-bus/missing does not exist')]);
  expect(calls.filter(({ bus }) => bus === 'missing')).toHaveLength(1);
});

test('a bus that may not be looked at still gets its events, and is not asked again for each', async () => {
  for (const _ of [1, 2]) expect(await putOnBus(arnOf('foreign'), EVENT)).toEqual({ outcome: 'delivered' });
  expect(calls.filter(({ bus }) => bus === 'foreign')).toHaveLength(3);
});
