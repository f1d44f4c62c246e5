import { auditCall } from '../../api/audit.ts';
import { settingsIn, textIn } from '../../api/body.ts';
import { json } from '../../api/http.ts';
import type { Handler } from '../../api/router.ts';
import { assertOnly } from '../../contract/validation.ts';
import type { Listing } from '../../destinations/listing.ts';
import type { AuditEntry } from '../../platform/audit.ts';
import { parseTime } from '../../runs/filter.ts';
import type { DeliveryStores } from '../backend.ts';
import { pause, resume, tryNow } from '../control.ts';
import { viewsWithHealth } from '../destination-view.ts';
import { RECENT } from '../health/health.ts';
import { recover } from '../recover.ts';
import { namedDestination } from './named-destination.ts';

const BODY_BYTES = 8192;

function control(
  action: AuditEntry['action'],
  act: (stores: DeliveryStores, listing: Listing, byOperator: boolean) => Promise<void>,
): Handler {
  return async (runtime, call) => {
    const described = await namedDestination(runtime, call);
    const { name, tenant } = described.listing;
    await act(runtime, described.listing, call.token.operator === true);
    auditCall(call, { action, ...tenant, subject: name });
    const [view = {}] = await viewsWithHealth(runtime, [described]);
    return json(200, view);
  };
}

export const pauseDestination: Handler = control('destination.paused', pause);
export const resumeDestination: Handler = control('destination.resumed', resume);

export const recoverDestination: Handler = async (runtime, call) => {
  const { listing } = await namedDestination(runtime, call);
  const body = settingsIn(call.request, BODY_BYTES);
  const [since, cursor] = ['since', 'cursor'].map((name) => textIn(body, name));
  assertOnly(body, ['since', 'cursor']);
  const now = Date.now();
  const from = since ? parseTime('since', since, now) : now - RECENT;
  // Whoever recovers a destination believes that it is back.
  if (!cursor) await tryNow(runtime, listing);
  const report = await recover(runtime, listing, { since: from, cursor });
  auditCall(call, {
    action: 'destination.recovered',
    ...listing.tenant,
    subject: listing.name,
    detail: `${report.retried} stages`,
  });
  return json(200, report);
};
