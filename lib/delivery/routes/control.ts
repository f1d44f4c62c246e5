import { auditCall } from '../../api/audit.ts';
import { json } from '../../api/http.ts';
import type { Handler } from '../../api/router.ts';
import { DAY } from '../../contract/duration.ts';
import { InputError } from '../../contract/errors.ts';
import { pause, resume, tryNow } from '../../destinations/health.ts';
import { settingsIn } from '../../functions/api/body.ts';
import type { AuditEntry } from '../../platform/audit.ts';
import { parseRunFilter } from '../../runs/filter.ts';
import { recover } from '../../runs/recover.ts';
import type { Stores } from '../../store/stores.ts';
import { viewsWithHealth } from '../destination-view.ts';
import { namedDestination } from './named-destination.ts';

const BODY_BYTES = 8192;

function control(action: AuditEntry['action'], act: (stores: Stores, id: string) => Promise<void>): Handler {
  return async (runtime, call) => {
    const described = await namedDestination(runtime, call);
    const { id, name, tenant } = described.listing;
    await act(runtime, id);
    auditCall(call, { action, ...tenant, subject: name });
    const [view = {}] = await viewsWithHealth(runtime.states, [described]);
    return json(200, view);
  };
}

export const pauseDestination: Handler = control('destination.paused', pause);
export const resumeDestination: Handler = control('destination.resumed', resume);

export const recoverDestination: Handler = async (runtime, call) => {
  const { listing } = await namedDestination(runtime, call);
  const { since, cursor, ...others } = settingsIn(call.request, BODY_BYTES);
  if (Object.keys(others).length > 0)
    throw new InputError('invalid_request', 'the body may hold only since and cursor');
  const now = Date.now();
  const from = parseRunFilter({ since: String(since ?? '') }, now).since ?? now - DAY;
  // Whoever recovers a destination believes that it is back.
  if (!cursor) await tryNow(runtime, listing.id);
  const report = await recover(runtime, listing, { since: from, cursor: cursor ? String(cursor) : undefined });
  auditCall(call, {
    action: 'destination.recovered',
    ...listing.tenant,
    subject: listing.name,
    detail: `${report.retried} stages`,
  });
  return json(200, report);
};
