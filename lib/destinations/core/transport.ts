import type { Destination } from '../../config/config.ts';
import type { Deadline } from '../net/deadline.ts';
import type { Network } from '../net/network.ts';
import type { TlsMaterial } from '../net/tls.ts';

/** One attempt's message. `body` is the invocation, and is sent byte for byte. */
export interface Delivery {
  readonly executionId: string;
  /** W3C Trace Context. */
  readonly traceparent: string;
  readonly body: Buffer;
}

/** `error` names a cause that an operator can act on, and holds no secret. */
export type Receipt =
  | { readonly outcome: 'delivered'; readonly status?: number }
  | {
      readonly outcome: 'unavailable';
      readonly status?: number;
      readonly error: string;
      readonly retryAfterMs?: number;
    }
  /** No retry would help. */
  | { readonly outcome: 'refused'; readonly status?: number; readonly error: string };

/** What a transport is made with. When one of the destination's secrets changes, a new transport takes over. */
export interface Settings {
  readonly network: Network;
  readonly tls: TlsMaterial;
  /** The value of a secret that the destination names. */
  secret(name: string): string;
  /** Makes the other side's words safe to record. `more` are further values to keep out of them. */
  quote(text: string, more?: readonly string[]): string;
}

/** The way to one destination, with whatever it keeps between deliveries. */
export interface Transport {
  /** Settles by the deadline. A rejection counts as a failed attempt. */
  send(delivery: Delivery, deadline: Deadline): Promise<Receipt>;
  /** Lets go of its connections. Deliveries under way may finish. */
  close(): Promise<void>;
}

export type Provider<D extends Destination> = (destination: D, settings: Settings) => Transport;
