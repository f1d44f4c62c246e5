import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { auditCall } from '../../api/audit.ts';
import { settingsIn, textIn } from '../../api/body.ts';
import { json } from '../../api/http.ts';
import { problem } from '../../api/problems.ts';
import type { ApiRuntime, Call, Handler } from '../../api/router.ts';
import { bindingFor, selfServiceOperations } from '../../config/bindings.ts';
import type { RuntimeConfig } from '../../config/config.ts';
import { Refusal } from '../../contract/errors.ts';
import { LIMITS } from '../../contract/limits.ts';
import { quote } from '../../contract/text.ts';
import { assertOnly } from '../../contract/validation.ts';
import { fileDestinationId } from '../../destinations/directory.ts';
import type { Listing } from '../../destinations/listing.ts';
import { tenantKey } from '../../platform/layout.ts';
import { assertNotLocked } from '../control.ts';
import { listDeliveries, tenantsOf } from '../log.ts';
import { shareOf } from '../shares.ts';
import { TEST_WAIT, type TestReport, type TestRequest, testRequestText } from '../testing.ts';
import { maySeeVideo, namedDelivery } from './deliveries.ts';
import { namedDestination } from './named-destination.ts';

const LONGEST_PAUSE_MS = 500;
const BODY_BYTES = 4096;
/** How many of the latest deliveries are looked at for one that had an invocation. */
const RECENT_DELIVERIES = 5;

/** Has the pump send a sample invocation, and waits for its report. */
export const testDestination: Handler = async (runtime, call) => {
  const { config, destinations, queues } = runtime;
  const startedAt = Date.now();
  const { listing } = await namedDestination(runtime, call);
  if (!call.token.operator) await assertNotLocked(runtime, listing);
  const given = settingsIn(call.request, BODY_BYTES);
  const runId = textIn(given, 'runId');
  assertOnly(given, ['runId']);
  const sample = sampleFor(config, listing);
  if (!sample) throw new Refusal('operation_not_found', `no binding sends anything to ${quote(listing.name)}`);

  // By the token's own tenant, so that an organisation gains nothing by naming more projects.
  const tenant = call.token.operator ? listing.tenant : call.token.tenant;
  if (!(await destinations.countTest(tenant ? tenantKey(tenant) : listing.id, LIMITS.testsPerMinute))) {
    const detail = `the limit of ${LIMITS.testsPerMinute} tests a minute is used up; wait, and try again`;
    return problem('too_many_tests', detail, { 'retry-after': '60' });
  }

  const contents = {
    ...sample,
    ...(await (runId ? again(runtime, call, listing, runId) : latest(runtime, listing))),
  };
  const testId = randomBytes(12).toString('hex');
  const until = startedAt + TEST_WAIT;
  const body = testRequestText({ testId, destinationId: listing.id, ...contents, until });
  await queues.send(queues.pumps, { body, group: shareOf(listing) });
  for (let pause = 25; Date.now() < until; pause = Math.min(LONGEST_PAUSE_MS, 2 * pause)) {
    await sleep(pause);
    const report = await destinations.testReport(testId);
    if (report) return { status: 200, body: report };
  }
  const error = 'Stagewire did not get to the test in time; try again';
  return json(200, { outcome: 'failed', error, durationMs: Date.now() - startedAt } satisfies TestReport);
};

/** Only a token that may see a recording can have it sent. Any other gets the sample clip. */
async function again(runtime: ApiRuntime, call: Call, listing: Listing, runId: string): Promise<Partial<TestRequest>> {
  const {
    run,
    stage: { operation },
  } = await namedDelivery(runtime, call, listing, runId);
  const video = bindingFor(runtime.config, run, operation)?.includeSignedUrl
    ? maySeeVideo(call)
      ? 'recording'
      : 'sample'
    : undefined;
  if (video === 'recording') auditCall(call, { action: 'media.urlSigned', ...run.tenant, subject: run.key });
  return { operation, tenant: run.tenant, run: { runId, again: true, signs: maySeeVideo(call) }, video };
}

/** A sample takes its project and the shapes of its fields from the latest delivery, as far as there is one. */
async function latest(runtime: ApiRuntime, listing: Listing): Promise<Partial<TestRequest>> {
  const { deliveries } = await listDeliveries(runtime, listing, {}, { limit: RECENT_DELIVERIES });
  const found = deliveries.find(({ state }) => state !== 'skipped');
  if (found) {
    const { runId, organisationId, projectId, operation } = found;
    return { operation, tenant: { organisationId, projectId }, run: { runId, again: false } };
  }
  const [project] = listing.tenant ? await tenantsOf(runtime, listing) : [];
  const organisationId = listing.tenant?.organisationId;
  return organisationId === undefined ? {} : { tenant: project ?? { organisationId, projectId: organisationId } };
}

function sampleFor(
  config: RuntimeConfig,
  { id, name, tenant }: Listing,
): Pick<TestRequest, 'operation' | 'tenant' | 'fields' | 'video'> | undefined {
  if (tenant) {
    const open = selfServiceOperations(config, tenant, [name]).find(({ operation }) => operation === name);
    return open && { operation: name, fields: open.fields, tenant, video: open.video ? 'sample' : undefined };
  }
  const binding = config.bindings.find(({ destination }) => destination && fileDestinationId(destination) === id);
  if (!binding) return undefined;
  const { operation, organisationId = 'test', projectId = organisationId, fields } = binding;
  const video = binding.includeSignedUrl ? 'sample' : undefined;
  return { operation, tenant: { organisationId, projectId }, fields: fields.map((field) => field.name), video };
}
