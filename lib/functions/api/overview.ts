import { InputError } from '../../contract/errors.ts';
import { HEALTH_STATES } from '../../destinations/health.ts';
import { overview } from '../../destinations/overview.ts';
import { parsePageSize } from '../../runs/filter.ts';
import { json } from './http.ts';
import type { Handler } from './router.ts';

export const getOverview: Handler = async (runtime, { request: { query } }) => {
  const state = HEALTH_STATES.find((known) => known === query.get('state'));
  if (query.get('state') && !state)
    throw new InputError('invalid_query', `state must be one of ${HEALTH_STATES.join(', ')}`);
  const page = { state, limit: parsePageSize(query.get('limit')), cursor: query.get('cursor') || undefined };
  return json(200, await overview(runtime, runtime.config.listings, page));
};
