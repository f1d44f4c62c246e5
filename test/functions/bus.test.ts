import { createServer } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { putOnBus } from '../../lib/events/bus.ts';
import { close, listen } from '../../lib/local/http.ts';

test("an entry that EventBridge refuses within a 200 is not delivered, and the call is for the bus's region", async () => {
  let authorization;
  const server = createServer((request, response) => {
    ({ authorization } = request.headers);
    const Entries = [{ ErrorCode: 'ThrottlingException', ErrorMessage: 'slow down' }];
    response.end(JSON.stringify({ FailedEntryCount: 1, Entries }));
  });
  vi.stubEnv('AWS_ENDPOINT_URL', await listen(server, 0));
  onTestFinished(() => close(server));
  const event = { source: 'stagewire', type: 'stagewire.run.ended', time: '2026-09-24T14:00:00.000Z' };
  expect(await putOnBus('arn:aws:events:eu-west-1:111122223333:event-bus/ops', event)).toEqual({
    outcome: 'unavailable',
    error: 'EventBridge refused it: ThrottlingException: slow down',
  });
  expect(authorization).toContain('/eu-west-1/events/');
});
