import { json } from '../../api/http.ts';
import { readListing } from '../../api/query.ts';
import type { Handler } from '../../api/router.ts';
import { parseState } from '../../runs/filter.ts';
import { overview } from '../overview.ts';
import { HEALTH_STATES } from '../state-names.ts';

export const getOverview: Handler = async (runtime, { request }) => {
  const { given, page } = readListing(request, ['state']);
  const state = parseState(given.state, HEALTH_STATES);
  return json(200, await overview(runtime, runtime.config.listings, { state, ...page }));
};
