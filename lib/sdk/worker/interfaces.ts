import type { Invocation, Output } from '../types.ts';
import type { ExecutionStore } from './executions.ts';

export interface Progress {
  /** From 0 to 1. */
  readonly progress?: number;
  readonly message?: string;
}

/** What Stagewire says about a recording beside its invocation. Another sender, such as Hub, says neither. */
export interface Provenance {
  /** The recording's start in Unix seconds. A marker's time is this plus its time within the clip. */
  readonly recordedAt?: number;
  /** What opened the run. Work with an effect on the world should leave a `replay` alone. */
  readonly origin?: 'automatic' | 'manual' | 'replay';
}

export interface WorkContext extends Provenance {
  /** A new URL of the recording, for when `media.signedUrl` has expired. The binding must set `includeSignedUrl`. */
  signedUrl(): Promise<string>;
  /**
   * Shows progress on the stage. Heartbeats go out without it too, as long as the event loop turns: in a loop that
   * only computes, await it. It sends at most one a second, and never rejects.
   */
  heartbeat(progress?: Progress): Promise<void>;
  /** Aborts when a heartbeat learns that the stage has ended. The work's output is then dropped. */
  readonly signal: AbortSignal;
}

export type WorkFunction = (
  invocation: Invocation,
  context: WorkContext,
  // biome-ignore lint/suspicious/noConfusingVoidType: a function without a return statement is a valid worker
) => Output | void | Promise<Output | void>;

export type Log = (message: string, fields?: Readonly<Record<string, unknown>>) => void;

export interface WorkerOptions {
  /** The API's URL. The token goes to this origin only, and an invocation that names another is refused. */
  readonly callbackOrigin: string | undefined;
  /** A token with the scope `workflow-runs.update`, or a function that picks one, say by tenant. */
  readonly token: string | undefined | ((invocation: Invocation) => string | Promise<string>);
  /** As on the destination: a webhook answers with its result, and posts no callback. */
  readonly resultInResponse?: boolean;
  /** @default memoryStore() */
  readonly store?: ExecutionStore;
  /**
   * How long a claim keeps other processes off an execution. Set it above the longest work.
   * @default 15 minutes
   */
  readonly leaseMs?: number;
  /**
   * How long a callback is tried again after 429, 5xx or a network error.
   * @default 10 minutes
   */
  readonly retryForMs?: number;
  /**
   * The longest time between two heartbeats. They come sooner when the destination's `heartbeatTimeout` needs it.
   * `false` sends only those that the work asks for.
   * @default - 1 minute; without a `heartbeatTimeout`, the pause grows from that to 5 minutes
   */
  readonly heartbeatMs?: number | false;
  /** @default - one JSON line on standard error */
  readonly log?: Log;
}

/** A worker that answers with its result needs no token, unless it renews signed URLs. */
export type RespondingOptions = Partial<WorkerOptions> & { readonly resultInResponse: true };

/** What came with an invocation. */
export interface Delivery extends Provenance {
  /** The header `Stagewire-Dispatch-Id`. */
  readonly dispatchId?: string;
  /** The header `Stagewire-Heartbeat-Timeout`, in seconds. 0 says that there is no lease to keep. */
  readonly heartbeatTimeout?: number;
  /** Set when the invocation was claimed from the API: how long that claim lasts without a heartbeat. */
  readonly claimedForMs?: number;
}

/** What became of one delivery. Only `deferred` asks for another. */
export interface Handling {
  readonly outcome: /** The result was accepted, or none was asked for. */
    | 'completed'
    /** The work was done before. */
    | 'duplicate'
    /** The stage's failure was reported. */
    | 'failed'
    /** The stage had ended without this result. */
    | 'closed'
    /** No further delivery can succeed. */
    | 'refused'
    | 'deferred';
  readonly detail?: string;
  /** It is deferred because the work threw, and not because something else was out of reach. */
  readonly threw?: true;
  /** With `resultInResponse`: the body to answer with. */
  readonly response?: string;
}

export interface Worker {
  /** Never rejects. A delivery of a stage that this worker is still working on shares the outcome of the first. */
  handle(invocation: Invocation, delivery?: Delivery): Promise<Handling>;
  /** Resolves when no work is left. Await it before the process exits. */
  drain(): Promise<void>;
  readonly log: Log;
  readonly resultInResponse?: boolean;
}

/** A worker that fetches its own invocations. */
export interface Consumer {
  /** Resolves after `stop`. Rejects, once the work in hand is done, when no more invocations can come. */
  readonly done: Promise<void>;
  /** Takes no more invocations, and finishes those that it has. */
  stop(): Promise<void>;
}
