import { setTimeout as sleep } from 'node:timers/promises';
import { settingsIn } from '../../api/body.ts';
import type { Response } from '../../api/http.ts';
import type { ApiRuntime, Handler } from '../../api/router.ts';
import { requireTenant } from '../../api/tenancy.ts';
import { bindingsOf, isSelfService } from '../../config/bindings.ts';
import { SECOND } from '../../contract/duration.ts';
import { Refusal } from '../../contract/errors.ts';
import { ALL_PROJECTS, type Tenant } from '../../contract/identities.ts';
import { RESPONSE_BUDGET, responseCost } from '../../contract/limits.ts';
import { claimSchema } from '../../contract/result.ts';
import { TENANT_HEADERS } from '../../contract/scopes.ts';
import { quote } from '../../contract/text.ts';
import { validate } from '../../contract/validation.ts';
import type { Listing } from '../../destinations/listing.ts';
import { isPulled } from '../../destinations/providers/capabilities.ts';
import { errorFields } from '../../platform/telemetry.ts';
import { allowsOperation, outOfReach } from '../../tenants/reach.ts';
import type { TokenRecord } from '../../tenants/token-store.ts';
import { claimRow } from '../claim.ts';
import { timeOf } from '../rows.ts';

const BODY_BYTES = 4096;
/** Other workers see the same oldest rows, so a request reads more than it wants. */
const SPARE_ROWS = 20;
const LONGEST_PAUSE = SECOND;

interface Wish {
  readonly tenant: Tenant;
  readonly operation: string;
  readonly max: number;
}

export const claimInvocations: Handler = async (runtime, call) => {
  const body = validate(claimSchema, settingsIn(call.request, BODY_BYTES), 'invalid_request');
  const wish = { tenant: requireTenant(call), operation: body.operation, max: body.max ?? 1 };
  const listings = await pullDestinations(runtime, call.token, wish);
  await Promise.all(listings.map((listing) => runtime.states.touch(listing, 'lastClaimAt')));

  const until = Date.now() + (body.waitSeconds ?? 0) * SECOND;
  let claims = await claimOnce(runtime, listings, wish);
  if (claims.length > 0 || !body.waitSeconds) return answer(claims);
  const place = await runtime.waitingClaims.enter(wish.tenant, until);
  if (!place) return { ...answer([]), headers: { 'retry-after': '1' } };
  await using _waiting = place;
  for (let pause = 100; claims.length === 0 && Date.now() < until; pause = Math.min(LONGEST_PAUSE, 2 * pause)) {
    await sleep(Math.min(pause, until - Date.now()));
    claims = await claimOnce(runtime, listings, wish);
  }
  return answer(claims);
};

function answer(claims: readonly string[]): Response {
  return { status: 200, body: `{"claims":[${claims.join(',')}]}` };
}

/** Bindings for different workflows or projects may lead to different ones. */
async function pullDestinations(
  { config, directory }: ApiRuntime,
  token: TokenRecord,
  { tenant, operation }: Wish,
): Promise<Listing[]> {
  const applying = bindingsOf(config, operation).filter(
    (binding) =>
      (binding.organisationId ?? tenant.organisationId) === tenant.organisationId &&
      (tenant.projectId === ALL_PROJECTS || (binding.projectId ?? tenant.projectId) === tenant.projectId),
  );
  const reached = token.byTenant ? applying.filter(isSelfService) : applying;
  if (!allowsOperation(token, operation) || (applying.length > 0 && reached.length === 0))
    throw outOfReach(token, operation);
  const references = [...new Map(reached.map((binding) => [binding.destination, binding])).values()];
  // A worker gives up on a refusal, so that must not come from a cache.
  for (const fresh of [false, true]) {
    const found = await Promise.all(references.map((binding) => directory.find(binding, tenant, { fresh })));
    const listings = found.filter((listing) => listing !== undefined).filter(isPulled);
    if (listings.length > 0) return listings;
  }
  const ofProject =
    tenant.projectId === ALL_PROJECTS
      ? `. For a project's own, use its token, or name it in ${TENANT_HEADERS.projectId}`
      : '';
  throw new Refusal(
    'destination_not_found',
    `this tenant has no pull destination for ${quote(operation)}; set one with provider: pull${ofProject}`,
  );
}

async function claimOnce(
  runtime: ApiRuntime,
  listings: readonly Listing[],
  { tenant, operation, max }: Wish,
): Promise<string[]> {
  const waiting = await Promise.all(
    listings.map(async (listing) => {
      if ((await runtime.states.recent(listing)).pausedAt !== undefined) return [];
      const rows = await runtime.backlog.pullable(listing.id, tenant, operation, max + SPARE_ROWS);
      return rows.map((row) => ({ listing, row }));
    }),
  );
  const claims: string[] = [];
  let room = RESPONSE_BUDGET;
  try {
    for (const { listing, row } of waiting.flat().sort((a, b) => timeOf(a.row.key) - timeOf(b.row.key))) {
      const claim = await claimRow(runtime, listing, row, room);
      if (claim === 'full') break;
      if (claim === undefined) continue;
      room -= responseCost(claim);
      claims.push(claim);
      await runtime.states.touch(listing, 'lastDeliveredAt');
      if (claims.length === max) break;
    }
  } catch (error) {
    // What is claimed already must reach the worker, or it would wait out its lease.
    if (claims.length === 0) throw error;
    runtime.log.warn('claim ended early', { ...tenant, operation, ...errorFields(error) });
  }
  return claims;
}
