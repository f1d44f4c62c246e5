import { expect, test } from 'vitest';
import { readDocument } from '../../lib/cli/commands/destinations/document.ts';
import { folderWith } from '../support/files.ts';

async function read(text) {
  using folder = folderWith({ 'in.yaml': text });
  return JSON.parse(await readDocument(folder.file('in.yaml')));
}

test.each(['\n', '\r\n', '\r'])(
  'digits stay as they were typed, except in a quantity, with lines that end in %j',
  async (end) => {
    const lines = ['queue: 007', 'username: 1e5', 'password: 123456789012345678901234', 'headers: { timeout: 2 }'];
    expect(await read([...lines, 'rateLimit: .50', 'timeout: 10', 'tls: false', 'ca: null'].join(end))).toEqual({
      queue: '007',
      username: '1e5',
      password: '123456789012345678901234',
      headers: { timeout: '2' },
      rateLimit: 0.5,
      timeout: 10,
      tls: false,
      ca: null,
    });
  },
);

test.each([
  ['```yaml\npassword: hunter2\n```', /:1: .*Markdown fence/],
  ['oauth2:\n\tclientSecret: hunter2', /:2: .*indented with a tab/],
  ['queue: q\npassword: *hunter2', /:2: .*starts with \* needs quotes/],
  ['password: hunter2\npassword: hunter2', /:2: .*already set on line 1/],
  ['password: "hunter2', /:1: .*not valid YAML/],
  ['hunter2', /keys such as "provider"/],
  ['# nothing\n', /in\.yaml is empty/],
])('the mistake in %j is named, and no value is repeated', async (text, cause) => {
  const { message } = await read(text).catch((error) => error);
  expect(message).toMatch(cause);
  expect(message).not.toContain('hunter2');
});
