/** What the rest of Stagewire must know of a destination to decide when to deliver. None of it is secret. */
export interface Policy {
  /** One deadline for all the steps of an attempt. */
  readonly timeoutMs: number;
  /** Deliveries under way at once. */
  readonly maxConcurrency?: number;
  /** Deliveries a second. */
  readonly rateLimit?: number;
  /** Whether its stages wait while it is down, or each spends its own retries. */
  readonly whenDown: 'hold' | 'fail';
  /** How long a worker that has an invocation may be silent. */
  readonly heartbeatTimeoutMs?: number;
}

/** Every `…FromEnv` is the name of a secret, never its value. */
export interface DestinationBase extends Policy {
  /** `<integration>.<destination>` */
  readonly name: string;
  readonly allowPrivateNetwork: boolean;
  readonly caFromEnv?: string;
  readonly clientCertFromEnv?: string;
  readonly clientKeyFromEnv?: string;
}

export function policyOf({ timeoutMs, maxConcurrency, rateLimit, whenDown, heartbeatTimeoutMs }: Policy): Policy {
  return { timeoutMs, maxConcurrency, rateLimit, whenDown, heartbeatTimeoutMs };
}
