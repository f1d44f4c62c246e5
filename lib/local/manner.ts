import { MINUTE, SECOND } from '../contract/duration.ts';
import { SECRET_MAX_AGE } from '../platform/secrets.ts';
import { REPAIR_AFTER } from '../platform/services.ts';

/** How long the local stack waits, where a deployment waits for minutes. */
export interface Pace {
  /** How long a schedule's minute lasts. */
  readonly minuteMs: number;
  readonly repairAfterMs: number;
  readonly secretMaxAgeMs: number;
}

/** Asks for AWS's instances, scaling and waits, in place of the quickest answer. */
export interface LikeAws {
  /** Divides every wait of the platform, though no timeout of a function or a destination. @default 1 */
  readonly speed?: number;
  /** The invocations that all functions share. @default 1000 */
  readonly accountConcurrency?: number;
}

/** How the local stack behaves. */
export interface Manner extends Pace {
  readonly likeAws?: Required<LikeAws>;
  /** How long a write takes to show in an index. */
  readonly indexLagMs: number;
}

const QUICK: Manner = { minuteMs: SECOND, repairAfterMs: 10 * SECOND, secretMaxAgeMs: 2 * SECOND, indexLagMs: 0 };

/** AWS promises "a fraction of a second" under normal conditions. */
const INDEX_LAG = 500;

export function mannerOf(likeAws: LikeAws | undefined, pace?: Partial<Pace>): Manner {
  if (!likeAws) return { ...QUICK, ...pace };
  const { speed = 1, accountConcurrency = 1000 } = likeAws;
  return {
    likeAws: { speed, accountConcurrency },
    minuteMs: MINUTE / speed,
    repairAfterMs: Math.round(REPAIR_AFTER / speed),
    secretMaxAgeMs: Math.round(SECRET_MAX_AGE / speed),
    indexLagMs: INDEX_LAG / speed,
    ...pace,
  };
}
