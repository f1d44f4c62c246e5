import { statSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { readDeployment } from '../../lib/local/deployment.ts';
import { createIamCheck } from '../../lib/local/iam.ts';
import { folderWith } from '../support/files.ts';
import { configOf, synth } from './synth.ts';

const folder = folderWith({ 'stage.ts': 'export const handler = () => undefined;' });
afterAll(folder.remove);

/** Operations and queues with the longest names, served by ten bindings each or by a handler. */
function largeConfig(count, served) {
  const operations = Array.from({ length: count }, (_, index) => `op${index}-`.padEnd(64, 'x'));
  const handler = served === 'handlers' ? folder.file('stage.ts') : undefined;
  const bindings = (handler ? [] : operations).flatMap((operation) =>
    Array.from({ length: 10 }, (_, tenant) => ({
      ...{ operation, organisationId: `tenant-${tenant}` },
      ...{ integration: 'all', destination: `${operation}-${tenant}`, includeSignedUrl: true },
    })),
  );
  const destinations = Object.fromEntries(
    bindings.map(({ destination }) => [destination, { url: 'https://a.example' }]),
  );
  return configOf({
    workflows: { definitions: { all: { stages: operations.map((operation) => ({ operation })) } } },
    services: Object.fromEntries(operations.map((operation) => [operation, { handler }])),
    forwarder: { integrations: { all: { provider: 'webhook', destinations } }, bindings },
  }).config;
}

test.each([
  ['500 bindings', 'http'],
  ['handlers', 'rest'],
])("50 operations with %s fit AWS's limits (%s API)", { timeout: 240_000 }, (served, apiType) => {
  const config = largeConfig(50, served);
  const { stagewire, assembly, data, service } = synth({ config, options: () => ({ apiType }) });
  const { Resources, Outputs } = service.toJSON();
  expect(Object.keys(Resources).length).toBeLessThan(500);
  expect(Object.keys(Outputs).length).toBeLessThan(200);
  expect(statSync(assembly.getStackArtifact(stagewire.service.artifactId).templateFullPath).size).toBeLessThan(1e6);

  // The local stack resolves references, and has no REST API.
  const runnable = Object.entries(Resources).filter(([, { Type }]) => !Type.startsWith('AWS::ApiGateway::'));
  const template = JSON.stringify({ Resources: Object.fromEntries(runnable) }).replace(
    /\{"Ref":"RestApi\w+"\}/g,
    '"id"',
  );
  const addresses = { endpoint: 'https://sqs.us-east-1.amazonaws.com', apiUrl: 'https://api.example.com' };
  const deployment = readDeployment({ directory: '', templates: [data.toJSON(), JSON.parse(template)] }, addresses);
  const size = (value) => JSON.stringify(value ?? '').replaceAll('us-east-1', 'ap-southeast-7').length;
  const largest = (type, measure) =>
    Math.max(
      0,
      ...deployment.resources.filter((each) => each.type === `AWS::${type}`).map((each) => measure(each.properties)),
    );
  expect(largest('IAM::Role', ({ Policies }) => size(Policies))).toBeLessThan(10_240);
  expect(largest('IAM::Role', ({ ManagedPolicyArns = [] }) => ManagedPolicyArns.length)).toBeLessThanOrEqual(10);
  expect(largest('IAM::ManagedPolicy', ({ PolicyDocument }) => size(PolicyDocument))).toBeLessThan(6144);
  expect(largest('Lambda::Function', ({ Environment }) => size(Environment))).toBeLessThan(4096);
  expect(largest('CloudWatch::Alarm', ({ Metrics = [] }) => Metrics.filter((each) => each.MetricStat).length)).toBe(10);

  const denial = createIamCheck(deployment);
  const engine = deployment.functions.find(({ name }) => name === 'engine').id;
  expect(deployment.mappings).toHaveLength(53);
  for (const { queueUrl, functionId } of deployment.mappings.filter((mapping) => mapping.functionId !== engine)) {
    const call = { service: 'sqs', input: { QueueUrl: queueUrl } };
    expect(denial({ ...call, caller: engine, operation: 'SendMessage' })).toBeUndefined();
    expect(denial({ ...call, caller: functionId, operation: 'ReceiveMessage' })).toBeUndefined();
  }
});

test('more operations than a stack holds are refused, with what to do', () => {
  expect(() => synth({ config: largeConfig(100, 'bindings') })).toThrow(
    /100 operations need \d+ resources.*namePrefix/,
  );
});
