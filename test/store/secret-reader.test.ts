import { createServer } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { MINUTE } from '../../lib/contract/duration.ts';
import { close, listen } from '../../lib/local/http.ts';
import { localAws } from '../../lib/local/identity.ts';
import { createSecretReader } from '../../lib/platform/secrets.ts';

/** A reader of a loopback Secrets Manager, under a clock that moves only when told to. */
async function startReader(text) {
  const store = { text, reads: 0 };
  const server = createServer((_, response) => {
    store.reads++;
    if (store.text === undefined) response.writeHead(400).end('{"__type":"AccessDeniedException"}');
    else response.end(JSON.stringify({ SecretString: store.text }));
  });
  const read = createSecretReader('secrets', localAws(await listen(server, 0)));
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => {
    vi.useRealTimers();
    return close(server);
  });
  return { store, read, pass: (milliseconds) => vi.setSystemTime(Date.now() + milliseconds) };
}

test('one read serves every name, and a change shows within five minutes', async () => {
  const { store, read, pass } = await startReader('{"A":"1","B":"2"}');
  expect(await Promise.all([read('A'), read('B')])).toEqual(['1', '2']);
  store.text = '{"A":"3"}';
  pass(MINUTE);
  expect([await read('A'), store.reads]).toEqual(['1', 1]);
  pass(4 * MINUTE);
  expect(await read('A')).toBe('3');
});

test('a missing name is looked for again, once a second at most', async () => {
  const { store, read, pass } = await startReader('{}');
  expect([await read('A'), await read('A'), store.reads]).toEqual([undefined, undefined, 1]);
  store.text = '{"A":"1"}';
  pass(1000);
  expect(await read('A')).toBe('1');
});

test('a failure is not cached, and a malformed secret is not quoted', async () => {
  const { store, read } = await startReader(undefined);
  await expect(read('A')).rejects.toMatchObject({ name: 'AccessDeniedException' });
  store.text = 'hunter2';
  await expect(read('A')).rejects.toThrow(/^the secret secrets is not a JSON object of names and values$/);
  store.text = '{"A":"1"}';
  expect(await read('A')).toBe('1');
});
