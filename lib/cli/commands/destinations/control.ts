import { printable } from '../../../contract/text.ts';
import type { ViewWithHealth } from '../../../delivery/destination-view.ts';
import { parseRunFilter } from '../../../runs/filter.ts';
import { plural, present, startProgress } from '../../output.ts';
import { type TenantOptions, withDestination } from './named.ts';

export async function pause(name: string, options: TenantOptions): Promise<void> {
  const view = await withDestination(name, options, (request) => request<ViewWithHealth>('POST', 'pause'));
  present(
    options,
    view,
    () => `${printable(name)} is paused. Its stages are held until it is resumed, or they time out.`,
  );
}

export async function resume(name: string, options: TenantOptions): Promise<void> {
  const view = await withDestination(name, options, (request) => request<ViewWithHealth>('POST', 'resume'));
  present(options, view, () => `${printable(name)} is resumed, with ${plural(view.health.held, 'stage')} to deliver.`);
}

export async function recover(name: string, options: TenantOptions & { since: string }): Promise<void> {
  // An age would mean a later time with each page.
  const since = parseRunFilter({ since: options.since }, Date.now()).since;
  const retried = await withDestination(name, options, async (request) => {
    using progress = startProgress();
    let [total, cursor]: [number, string | null] = [0, null];
    do {
      const body = JSON.stringify({ since: since === undefined ? null : new Date(since).toISOString(), cursor });
      const page: { retried: number; nextCursor: string | null } = await request('POST', 'recover', body);
      [total, cursor] = [total + page.retried, page.nextCursor];
      progress.update(`${plural(total, 'stage')} retried so far`);
    } while (cursor);
    return total;
  });
  present(options, { retried }, () => `Retried ${plural(retried, 'stage')}.`);
}
