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
  /** A 200 may hold the stage's result. */
  readonly resultInResponse?: boolean;
}

/** What sets a provider apart for the rest of Stagewire, which asks for none by name. */
export interface Capabilities {
  /** Workers claim its stages, and nothing is sent. */
  readonly pulled?: true;
  /** An invocation may lie there for long before a worker takes it. */
  readonly buffered?: true;
  /** It is reached through a role of its owner's, who needs our trust policy. */
  readonly assumesRole?: true;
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

export function policyOf(destination: Policy): Policy {
  const { timeoutMs, maxConcurrency, rateLimit, whenDown, heartbeatTimeoutMs, resultInResponse } = destination;
  return { timeoutMs, maxConcurrency, rateLimit, whenDown, heartbeatTimeoutMs, resultInResponse };
}
