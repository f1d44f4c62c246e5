import type { Tenant } from '../../contract/identities.ts';
import type { Deadline } from '../net/deadline.ts';
import type { Network } from '../net/network.ts';
import type { TlsMaterial } from '../net/tls.ts';
import type { DestinationBase } from './destination.ts';
import type { Home } from './trust.ts';

/** One attempt's message. `body` is the invocation or the event, and is sent byte for byte. */
export interface Delivery {
  readonly executionId: string;
  /** What a receiver drops a repeat by. @default - the `executionId` */
  readonly webhookId?: string;
  /** Past this time it is not sent, and the sender rejects. */
  readonly startBy?: number;
  /** W3C Trace Context. */
  readonly traceparent: string;
  readonly body: Buffer;
  /** @default application/json */
  readonly contentType?: string;
  /** The stage waits for a result, which a destination may answer with. */
  readonly takesResult?: boolean;
  /** Stagewire's own headers, which every provider passes on. */
  readonly headers?: Readonly<Record<string, string>>;
}

/** `error` names a cause that an operator can act on, and holds no secret. */
export type Receipt =
  | {
      readonly outcome: 'delivered';
      readonly status?: number;
      /** The body that the destination answered with in place of a callback. It is cut off just past the limit. */
      readonly result?: Buffer;
    }
  | {
      readonly outcome: 'unavailable';
      readonly status?: number;
      readonly error: string;
      readonly retryAfterMs?: number;
    }
  /** No retry would help. */
  | {
      readonly outcome: 'refused';
      readonly status?: number;
      readonly error: string;
      /** The answer is about the endpoint, and any other invocation would get the same. */
      readonly ofEndpoint?: true;
    };

/** What a transport is made with. When one of the destination's secrets changes, a new transport takes over. */
export interface Settings {
  readonly network: Network;
  readonly home: Home;
  /** The tenant that stored the destination. One of the file has none. */
  readonly owner?: Tenant;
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

export type CreateTransport<D> = (destination: D, settings: Settings) => Transport;

/** `fault` is the predicate of a sentence whose subject is the secret. */
export interface SecretFault {
  readonly name: string;
  readonly fault: string;
}

/** One kind of destination, as the functions use it. */
export interface Provider<D extends DestinationBase> {
  /** The names of the secrets that a destination reads, besides its TLS material. */
  secretNames(destination: D): (string | undefined)[];
  /** What is wrong with those of them that are in `values`. */
  secretFaults?(destination: D, values: ReadonlyMap<string, string>): SecretFault[];
  /** What the functions' roles must allow, for a destination of the file. */
  permission?(destination: D): { readonly action: string; readonly resource: string };
  /** A transport with a library of its own is imported on first use, so that the others' cold start does not pay. */
  load(): Promise<CreateTransport<D>>;
}
