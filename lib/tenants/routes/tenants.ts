import pLimit from 'p-limit';
import { auditCall } from '../../api/audit.ts';
import { replacementIn } from '../../api/body.ts';
import { json } from '../../api/http.ts';
import { readListing } from '../../api/query.ts';
import type { Call, Handler } from '../../api/router.ts';
import { idIn } from '../../api/tenancy.ts';
import { dayOf } from '../../contract/days.ts';
import { SECOND } from '../../contract/duration.ts';
import { InputError, Refusal } from '../../contract/errors.ts';
import { ALL_PROJECTS, type Tenant } from '../../contract/identities.ts';
import { validate } from '../../contract/validation.ts';
import { countDay } from '../count-usage.ts';
import type { Limits } from '../quotas.ts';
import type { Tally } from '../usage.ts';

export interface UsageView extends Tenant, Tally {
  readonly day: string;
  readonly refused: number;
  /** False while the day goes on, or its runs do. The counts are then at least these. */
  readonly final: boolean;
}

export type LimitsView = { [Key in keyof Limits]-?: Key extends 'suspended' ? boolean : Limits[Key] | null };

const BODY_BYTES = 4096;
/** For the days that have not been counted yet. */
const TIME_TO_COUNT = 5 * SECOND;

/** The organisation that a token covers whole. Nothing for an operator, who covers all. */
function organisationOf({ token }: Call): string | undefined {
  if (token.operator) return undefined;
  if (token.allProjects) return token.tenant.organisationId;
  throw new Refusal('insufficient_scope', "the token is a project's; this takes its organisation's, or an operator's");
}

function namedOrganisation(call: Call): string {
  const named = idIn(call.parameters.organisationId, 'the organisation');
  if (named === ALL_PROJECTS)
    throw new InputError('invalid_request', 'limits belong to one organisation; name it in place of *');
  if ((organisationOf(call) ?? named) === named) return named;
  throw new Refusal('tenant_not_allowed', 'the token does not cover this organisation');
}

function limitsView({ runsPerDay, rateLimit, destinations, suspended = false }: Limits): LimitsView {
  return {
    runsPerDay: runsPerDay ?? null,
    rateLimit: rateLimit ?? null,
    destinations: destinations ?? null,
    suspended,
  };
}

export const listTenants: Handler = async ({ tenantList }, call) => {
  const { tenants, nextCursor = null } = await tenantList.page(
    organisationOf(call) ?? call.tenant?.organisationId,
    readListing(call.request, []).page,
  );
  return json(200, { tenants, nextCursor });
};

export const getLimits: Handler = async ({ quotas }, call) =>
  json(200, limitsView(await quotas.get(namedOrganisation(call))));

export const putLimits: Handler = async ({ quotas }, call) => {
  const organisationId = namedOrganisation(call);
  const { limitsSchema } = await import('../limits-schema.ts');
  const given = validate(limitsSchema, replacementIn(call.request, BODY_BYTES), 'invalid_request');
  const limits: Limits = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  await quotas.set(organisationId, limits);
  auditCall(call, { action: 'tenant.limitsSet', organisationId, detail: JSON.stringify(limits) });
  return json(200, limitsView(limits));
};

export const getUsage: Handler = async (runtime, { request, tenant, allProjects }) => {
  const { given, page } = readListing(request, ['month']);
  const month = given.month || dayOf(Date.now()).slice(0, 7);
  if (!/^\d{4}-(0[1-9]|1[0-2])$/.test(month))
    throw new InputError('invalid_query', 'month must be a year and a month, as in 2026-09');
  const within = allProjects ? { organisationId: tenant?.organisationId } : (tenant ?? {});
  const { days, nextCursor = null } = await runtime.usage.list(month, within, page);
  const stopAt = Date.now() + TIME_TO_COUNT;
  const usage = await pLimit(10).map(days, async (each): Promise<UsageView> => {
    const { runs, stages } = each.tally ?? (await countDay(runtime, each, () => Date.now() < stopAt)).tally;
    return { ...each.tenant, day: each.day, runs, refused: each.refused, stages, final: each.dueAt === undefined };
  });
  return json(200, { usage, nextCursor });
};
