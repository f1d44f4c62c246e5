// Bootstraps and deploys the project in the current folder to LocalStack or MiniStack. Its arguments go to
// `cdk synth`, such as `-c config=FILE`.
import { spawnSync } from 'node:child_process';
import { globSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { EXIT, note } from '../lib/cli/output.ts';
import type { Template } from '../lib/local/synth.ts';
import type { Outputs } from '../lib/platform/outputs.ts';

const endpoint = new URL(process.env.LOCALSTACK_ENDPOINT ?? 'http://localhost:4566');

function answers(path: string): Promise<boolean> {
  const asked = fetch(new URL(path, endpoint), { signal: AbortSignal.timeout(10_000) });
  return asked.then(({ ok }) => ok).catch(() => false);
}

if (!(await answers('/_localstack/health'))) {
  note(`No emulator answers at ${endpoint.origin}; start LocalStack with \`docker compose up --detach --wait\`.`);
  process.exit(EXIT.failed);
}
const isMiniStack = await answers('/_ministack/health');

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
  AWS_ENDPOINT_URL_S3:
    process.env.LOCALSTACK_S3_ENDPOINT ??
    (isMiniStack ? endpoint.origin : `http://s3.localhost.localstack.cloud:${endpoint.port}`),
  AWS_EC2_METADATA_DISABLED: 'true',
};

function cdk(...args: string[]): void {
  const program = createRequire(resolve('cdk.json')).resolve('aws-cdk/bin/cdk');
  const { status } = spawnSync(process.execPath, [program, ...args], { env, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? EXIT.failed);
}

/** MiniStack fails a stack over an alarm with metric math. A resource that does nothing keeps the references valid. */
function leaveOutMetricMath(file: string): void {
  const template: Template = JSON.parse(readFileSync(file, 'utf8'));
  const resources = template.Resources ?? {};
  for (const [id, { Type, Properties }] of Object.entries(resources)) {
    if (Type !== 'AWS::CloudWatch::Alarm' || !Properties?.Metrics) continue;
    resources[id] = { Type: 'AWS::CloudFormation::WaitConditionHandle' };
    note(`Left out the alarm ${Properties.AlarmName}: MiniStack has no metric math.`);
  }
  writeFileSync(file, JSON.stringify(template));
}

const folder = mkdtempSync(join(tmpdir(), 'stagewire-'));
process.on('exit', () => rmSync(folder, { recursive: true }));
const [assembly, outputsFile] = [join(folder, 'cdk.out'), join(folder, 'outputs.json')];
// LocalStack's free plan has no HTTP APIs, and MiniStack's ignore payload format 1.0.
cdk('synth', '--quiet', '--output', assembly, '-c', 'apiType=rest', ...process.argv.slice(2));
if (isMiniStack) for (const file of globSync(join(assembly, '*.template.json'))) leaveOutMetricMath(file);
cdk('bootstrap', '--app', assembly);
cdk('deploy', '--app', assembly, '--all', '--method=direct', '--require-approval=never', '--outputs-file', outputsFile);

const stacks: Record<string, Partial<Outputs>> = JSON.parse(readFileSync(outputsFile, 'utf8'));
for (const [stack, { ApiUrl }] of Object.entries(stacks)) {
  const deployed = URL.parse(ApiUrl ?? '');
  if (!deployed) continue;
  const { hostname, pathname } = deployed;
  const apiUrl = `${endpoint.origin}/_aws/execute-api/${hostname.split('.')[0]}${pathname}`;
  const variables = Object.entries(EMULATOR).map(([name, value]) => `${name}=${value}`);
  note(`\nThe API is at ${apiUrl}. To try it:\n\n  unset AWS_PROFILE; export ${variables.join(' ')}`);
  note(`  npx stagewire smoke --stack ${stack} --api-url ${apiUrl} --allow-undelivered`);
}
