import { MINUTE } from '../../../contract/duration.ts';
import { section } from '../../../input/scalars.ts';
import { type ProviderSchema, policyKeys } from '../../core/schema.ts';
import type { PullDestination } from './destination.ts';

const DEFAULT_LEASE = 2 * MINUTE;

/** Its workers set their own pace, so it has none of the other limits. */
export const pullSchema: ProviderSchema<PullDestination> = {
  keys: section({
    heartbeatTimeout: policyKeys.heartbeatTimeout.describe('How long a worker may be silent after its claim (2m)'),
  }),
  urls: [],
  check: (destination) => ({
    ...destination,
    allowPrivateNetwork: false,
    heartbeatTimeoutMs: destination.heartbeatTimeoutMs ?? DEFAULT_LEASE,
  }),
};
