import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { json } from '../../api/http.ts';
import { problem } from '../../api/problems.ts';
import type { Handler } from '../../api/router.ts';
import { queueFor, selfServiceOperations } from '../../config/bindings.ts';
import type { RuntimeConfig } from '../../config/config.ts';
import { Refusal } from '../../contract/errors.ts';
import { LIMITS } from '../../contract/limits.ts';
import { quote } from '../../contract/text.ts';
import { fileDestinationId, type Listing } from '../../destinations/directory.ts';
import { tenantKey } from '../../platform/layout.ts';
import { TEST_WAIT, type TestReport, type TestRequest, testRequestText } from '../testing.ts';
import { namedDestination } from './named-destination.ts';

const LONGEST_PAUSE_MS = 500;

/** Has the forwarder send a sample invocation, and waits for its report. */
export const testDestination: Handler = async (runtime, call) => {
  const { config, destinations, queues } = runtime;
  const startedAt = Date.now();
  const { listing } = await namedDestination(runtime, call);
  const sample = sampleFor(config, listing);
  const queue = sample && queueFor(config, sample.operation);
  if (!sample || !queue)
    throw new Refusal('operation_not_found', `no binding sends anything to ${quote(listing.name)}`);

  // By the token's own tenant, so that an organisation gains nothing by naming more projects.
  const tenant = call.token.operator ? listing.tenant : call.token.tenant;
  if (!(await destinations.countTest(tenant ? tenantKey(tenant) : listing.id, LIMITS.testsPerMinute))) {
    const detail = `the limit of ${LIMITS.testsPerMinute} tests a minute is used up; wait, and try again`;
    return problem('too_many_tests', detail, { 'retry-after': '60' });
  }

  const testId = randomBytes(12).toString('hex');
  const until = startedAt + TEST_WAIT;
  const body = testRequestText({ testId, destinationId: listing.id, ...sample, until });
  await queues.send(queue, { body, group: `test.${testId}` });
  for (let pause = 25; Date.now() < until; pause = Math.min(LONGEST_PAUSE_MS, 2 * pause)) {
    await sleep(pause);
    const report = await destinations.testReport(testId);
    if (report) return { status: 200, body: report };
  }
  const error = "the forwarder did not get to the test in time; the operation's queue is behind or disabled";
  return json(200, { outcome: 'failed', error, durationMs: Date.now() - startedAt } satisfies TestReport);
};

function sampleFor(
  config: RuntimeConfig,
  { id, name, tenant }: Listing,
): Pick<TestRequest, 'operation' | 'tenant' | 'fields'> | undefined {
  if (tenant) {
    const open = selfServiceOperations(config, tenant).find(({ operation }) => operation === name);
    return open && { ...open, tenant };
  }
  const binding = config.bindings.find(({ destination }) => destination && fileDestinationId(destination) === id);
  if (!binding) return undefined;
  const { operation, organisationId = 'test', projectId = organisationId, fields } = binding;
  return { operation, tenant: { organisationId, projectId }, fields: fields.map((field) => field.name) };
}
