import { json } from '../../api/http.ts';
import type { Handler } from '../../api/router.ts';
import { InputError } from '../../contract/errors.ts';
import { HEALTH_STATES } from '../../destinations/health.ts';
import { overview } from '../../destinations/overview.ts';
import { readListing } from '../../functions/api/query.ts';

export const getOverview: Handler = async (runtime, { request }) => {
  const { given, page } = readListing(request, ['state']);
  const state = HEALTH_STATES.find((known) => known === given.state);
  if (given.state && !state) throw new InputError('invalid_query', `state must be one of ${HEALTH_STATES.join(', ')}`);
  return json(200, await overview(runtime, runtime.config.listings, { state, ...page }));
};
