import type { EventType } from '../contract/events.ts';
import type { Listing } from '../destinations/directory.ts';
import type { Destination } from '../destinations/providers/index.ts';
import type { Retries } from '../destinations/retries.ts';
import type { Workflow } from '../workflow/definition.ts';
import type { UploadRule } from '../workflow/uploads.ts';

// The configuration after validation: defaults filled in, durations in milliseconds, references resolved.
// Every `…FromEnv` is the name of a secret, never its value.

export interface Field {
  readonly name: string;
  readonly path: string;
  readonly required: boolean;
}

export interface Binding {
  readonly operation: string;
  /** The `name` of a destination of the file. Without one, each tenant stores its own. */
  readonly destination?: string;
  readonly workflowId?: string;
  readonly organisationId?: string;
  readonly projectId?: string;
  readonly completionMode: 'callback' | 'delivered';
  readonly fields: readonly Field[];
  readonly includeSignedUrl: boolean;
  readonly signedUrlTtlMs: number;
  readonly maxRetries: number;
  readonly retryDelaysMs: readonly number[];
}

export interface Operation {
  readonly name: string;
  readonly queue: string;
  /** How many invocations of a function its queue may feed at once. */
  readonly maxConcurrency: number;
  /** How many of those one destination may occupy. Missing when the operation has no second destination. */
  readonly fairShare?: number;
}

export interface UploadSettings {
  readonly queue: string;
  readonly rules: readonly UploadRule[];
}

/** At least one of `destination` and `bus` is set. */
export interface EventSettings extends Retries {
  /** The deployment's name. */
  readonly source: string;
  readonly queue: string;
  readonly types: readonly EventType[];
  /** The `name` of a destination of the file. */
  readonly destination?: string;
  readonly bus?: string;
}

/** What the functions know. It ships in their bundles, because all of Lambda's variables together hold 4 KB. */
export interface RuntimeConfig {
  readonly workflows: readonly Workflow[];
  readonly retentionMs: number;
  readonly operations: readonly Operation[];
  readonly callbackBaseUrl?: string;
  /** The file's destinations, as every function may know them. */
  readonly listings: readonly Listing[];
  /** The same with their addresses, which only the forwarder gets. */
  readonly destinations: readonly Destination[];
  readonly bindings: readonly Binding[];
  readonly uploads?: UploadSettings;
  readonly events?: EventSettings;
}

export interface Service extends Operation {
  /** When false, the queue exists and nothing of ours consumes it. */
  readonly enabled: boolean;
  /** An absolute path. */
  readonly handler?: string;
  /** How long the handler may take over one run. */
  readonly handlerTimeoutMs: number;
  readonly memoryMb: number;
  readonly logLevel?: string;
  readonly env: Readonly<Record<string, string>>;
}

export interface Config extends RuntimeConfig {
  readonly engine: Pick<Service, 'queue' | 'logLevel'> & { readonly maxConcurrency?: number };
  readonly operations: readonly Service[];
  readonly mediaBucket?: string;
}
