import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, selfService, startStack } from '../support/stack.ts';
import { runTool } from './tools.ts';

const { FUZZ_SEED = '1', FUZZ_EXAMPLES = '15', FUZZ_PHASES = 'fuzzing' } = process.env;
const CHECKS = ['status_code', 'content_type', 'response_headers', 'response_schema'].map((of) => `${of}_conformance`);
/** They store made-up addresses, which nothing may ever dial. */
const SETTERS = '^(put|patch)Destination$';
/** They come after the others, which would else find nothing left. */
const REMOVERS = '^(cancel|erase|delete|revoke)';
const TIMEOUT = 900_000;

let stack;
let receiver;

beforeAll(async () => {
  receiver = await startReceiver();
  stack = await startStack({
    workflows: { definitions: { both: manual({ operation: 'analyse' }, { operation: 'fetch' }) } },
    tenantWorkflows: { operations: ['analyse'] },
    forwarder: selfService({ analyse: { includeSignedUrl: true }, fetch: {} }),
  });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

function fuzz({ token, tenant }, known, ...more) {
  const args = [
    ...['run', `${stack.apiUrl}/openapi.json`, '--url', stack.apiUrl, '--header', `Authorization: Bearer ${token}`],
    ...[
      '--header',
      `Stagewire-Organisation: ${tenant.organisationId}`,
      '--header',
      `Stagewire-Project: ${tenant.projectId}`,
    ],
    ...['--checks', ['not_a_server_error', ...CHECKS].join(), '--phases', FUZZ_PHASES, '--max-redirects', '0'],
    ...['--seed', FUZZ_SEED, '--max-examples', FUZZ_EXAMPLES, '--generation-database', 'none', '--no-shrink'],
    ...['--suppress-health-check', 'all', '--request-timeout', '60', '--continue-on-failure', ...more],
  ];
  const env = {
    SCHEMATHESIS_HOOKS: join(import.meta.dirname, 'fuzz_hooks.py'),
    ANSWERS: stack.folder.file('answers'),
    KNOWN: JSON.stringify(known),
  };
  return runTool('schemathesis', args, { cwd: stack.folder.path, env });
}

test(
  'schemathesis finds no 5xx, and no answer outside the document',
  async () => {
    await stack.request('PUT', '/destinations/analyse', { body: { provider: 'webhook', url: receiver.url } });
    await stack.request('PUT', '/destinations/fetch', { body: { provider: 'pull' } });
    await stack.request('PUT', '/workflows/definitions/rule', { body: manual({ operation: 'analyse' }) });
    const key = 'gate.mp4';
    const runId = [await stack.launch('both', { key }), await stack.launch('both', { key })];
    await receiver.first(runId[0]);
    const blocks = [{ type: 'marker', data: { name: 'seen', startTimestamp: 1790258401 } }];
    await stack.callback(runId[0], 'analyse', { payload: { blocks } });
    const known = {
      ...{ runId, operation: ['analyse', 'fetch', 'analyse'], key: [key, 'rule'], workflowId: ['both'] },
      ...{ organisationId: ['acme'], deviceKey: ['gate'] },
    };
    const operator = { ...(await stack.issueOperator()), tenant: TENANT };
    await fuzz(operator, known, '--exclude-operation-id-regex', `${SETTERS}|${REMOVERS}`);
    await fuzz(operator, known, '--include-operation-id-regex', REMOVERS);
    // This tenant has no run and sends no test.
    const idle = await stack.newTenant();
    await stack.request('PUT', '/destinations/analyse', { ...idle, body: { provider: 'pull' } });
    await fuzz(idle, { operation: ['analyse'] }, '--include-operation-id-regex', SETTERS);

    const answers = readFileSync(stack.folder.file('answers'), 'utf8').trim().split('\n');
    const routesWith = (status) => new Set(answers.filter((line) => status.test(line)).map((line) => line.slice(4)));
    const { paths } = (await stack.request('GET', '/openapi.json')).body;
    // It leaves out the route that it has read the document from.
    const routes = Object.values(paths).flatMap(Object.keys).length - 1;
    expect(routesWith(/^/).size).toBe(routes);
    expect(routesWith(/^2/).size).toBeGreaterThan(routes * 0.6);
    console.log(`${answers.length} requests; ${routesWith(/^2/).size} of ${routes} routes also answered with a 2xx`);
  },
  TIMEOUT,
);
