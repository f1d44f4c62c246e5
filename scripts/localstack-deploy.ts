// Bootstraps and deploys to the LocalStack of compose.yaml. Its arguments go to `cdk`, such as `-c config=FILE`.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EXIT, note } from '../lib/cli/output.ts';
import type { Outputs } from '../lib/platform/outputs.ts';

const endpoint = new URL(process.env.LOCALSTACK_ENDPOINT ?? 'http://localhost:4566');

/** With these in place of the shell's own, neither `cdk` nor `stagewire` can reach a real account. */
const EMULATOR = {
  AWS_ENDPOINT_URL: endpoint.origin,
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_REGION: 'us-east-1',
};
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('AWS_'))),
  ...EMULATOR,
  // CDK puts a bucket's name before the host, and LocalStack takes such a request for S3 only under this name.
  AWS_ENDPOINT_URL_S3: process.env.LOCALSTACK_S3_ENDPOINT ?? `http://s3.localhost.localstack.cloud:${endpoint.port}`,
  AWS_EC2_METADATA_DISABLED: 'true',
};

function cdk(...args: string[]): void {
  const program = createRequire(import.meta.url).resolve('aws-cdk/bin/cdk');
  // LocalStack's free plan has REST APIs and no HTTP APIs.
  const all = [program, ...args, '-c', 'apiType=rest', ...process.argv.slice(2)];
  const { status } = spawnSync(process.execPath, all, { env, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? EXIT.failed);
}

await fetch(new URL('/_localstack/health', endpoint), { signal: AbortSignal.timeout(10_000) }).catch(() => {
  note(`Nothing answers at ${endpoint.origin}; start LocalStack with \`docker compose up --detach --wait\`.`);
  process.exit(EXIT.failed);
});
const folder = mkdtempSync(join(tmpdir(), 'stagewire-'));
process.on('exit', () => rmSync(folder, { recursive: true }));
const outputsFile = join(folder, 'outputs.json');
cdk('bootstrap');
cdk('deploy', '--all', '--method', 'direct', '--require-approval', 'never', '--outputs-file', outputsFile);

const stacks: Record<string, Partial<Outputs>> = JSON.parse(readFileSync(outputsFile, 'utf8'));
for (const [stack, { ApiUrl }] of Object.entries(stacks)) {
  const deployed = URL.parse(ApiUrl ?? '');
  if (!deployed) continue;
  const { hostname, pathname } = deployed;
  const apiUrl = `${endpoint.origin}/_aws/execute-api/${hostname.split('.')[0]}${pathname}`;
  const variables = Object.entries(EMULATOR).map(([name, value]) => `${name}=${value}`);
  note(`\nThe API is at ${apiUrl}. To try it:\n\n  unset AWS_PROFILE; export ${variables.join(' ')}`);
  note(`  npm run smoke -- --stack ${stack} --api-url ${apiUrl} --allow-undelivered`);
}
