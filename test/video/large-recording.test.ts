import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { writeBundle } from '../../lib/cdk/bundle.ts';
import { close, listen, readBody } from '../../lib/local/http.ts';
import { VARIABLES } from '../../lib/platform/variables.ts';
import { startNode } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';

const MiB = 1_048_576;
const HANDLER = `
import { statSync } from 'node:fs';
import { defineStage } from 'stagewire/stage';
export const handler = defineStage(async (_run, { recording }) => ({
  result: { size: statSync(await recording()).size, peakMiB: process.resourceUsage().maxRSS / 1024 },
}));`;

// The S3 emulator holds an object in memory, and none this large. So this server stands in for S3 and SQS.
test('a recording of 1 GiB is copied without being held in memory', async () => {
  const replies = [];
  const server = createServer(async (request, response) => {
    if (request.method === 'GET') {
      response.writeHead(200, { 'content-length': 1024 * MiB });
      return void Readable.from(Array(1024).fill(Buffer.alloc(MiB))).pipe(response);
    }
    const { MessageBody } = JSON.parse(await readBody(request));
    replies.push(JSON.parse(MessageBody));
    response.end(JSON.stringify({ MD5OfMessageBody: createHash('md5').update(MessageBody).digest('hex') }));
  });
  const url = await listen(server, 0);
  using folder = folderWith({ 'source/size.ts': HANDLER });
  writeBundle(folder.path, { handler: folder.file('source/size.ts'), files: [], architecture: 'arm64' });

  const run = { operation: 'size', runId: 'a'.repeat(24), user: { organisationId: 'acme' }, key: 'big.mp4' };
  const body = JSON.stringify({ ...run, inputs: {}, storage: { uri: 's3://media' } });
  const event = {
    Records: [{ messageId: 'm', body, eventSourceARN: 'size', attributes: { ApproximateReceiveCount: '1' } }],
  };
  const program = `import('./index.mjs').then(({ handler }) => handler(${JSON.stringify(event)}, { getRemainingTimeInMillis: () => 80000 }))`;
  const env = {
    ...Object.fromEntries(Object.values(VARIABLES).map((name) => [name, `${url}/0/name`])),
    AWS_ENDPOINT_URL: url,
  };
  const { stderr } = await startNode(['-e', program], { cwd: folder.path, env }).finished;
  await close(server);
  expect(replies, stderr).toMatchObject([{ results: { size: { size: 1024 * MiB } } }]);
  expect(replies[0].results.size.peakMiB).toBeLessThan(256);
  process.stderr.write(`A copy of 1 GiB peaked at ${Math.round(replies[0].results.size.peakMiB)} MiB\n`);
});
