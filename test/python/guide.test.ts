import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll, expect, test } from 'vitest';
import { startNode } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { filesIn, read } from '../support/tutorial.ts';
import { PYTHON } from './tools.ts';

const folder = folderWith(filesIn(read('docs/workers.md')));
afterAll(folder.remove);

function python(args, apiUrl = 'https://api.invalid') {
  const env = {
    STAGEWIRE_API_URL: apiUrl,
    STAGEWIRE_TOKEN: 'token',
    STAGEWIRE_SIGNING_SECRET: `whsec_${'a'.repeat(32)}`,
  };
  return startNode(args, { program: PYTHON, cwd: folder.path, env }).finished;
}

test("the worker guide's test passes", async () => {
  expect((await python(['-m', 'pytest', 'test_work.py'])).stdout).toContain('1 passed');
});

test("the worker guide's webhook is an app", async () => {
  expect(await python(['-c', 'from hook import app; assert callable(app)'])).toMatchObject({ code: 0 });
});

test("the worker guide's puller claims its operation, until it is refused", async () => {
  const claims = [];
  await using api = createServer(async (request, response) => {
    claims.push(await json(request));
    response.writeHead(401, { connection: 'close' }).end('{"code": "token_revoked"}');
  }).listen(0, '127.0.0.1');
  await once(api, 'listening');
  const { stderr } = await python(['pull.py'], `http://127.0.0.1:${api.address().port}`);
  expect(claims[0]).toMatchObject({ operation: 'inspect', max: 2 });
  expect(stderr).toContain('ApiError');
});
