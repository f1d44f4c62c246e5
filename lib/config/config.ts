import type { Artifact } from '../contract/artifacts.ts';
import type { EventType } from '../contract/events.ts';
import type { Listing } from '../destinations/listing.ts';
import type { Destination } from '../destinations/providers/index.ts';
import type { Retries } from '../destinations/retries.ts';
import type { ParamValue, PathField, Workflow } from '../workflow/definition.ts';
import type { UploadRule } from '../workflow/uploads.ts';

// The configuration after validation: defaults filled in, durations in milliseconds, references resolved.
// Every `…FromEnv` is the name of a secret, never its value.

/** Its value is a signed URL. */
export interface ArtifactField extends Omit<PathField, 'path'> {
  readonly artifact: Pick<Artifact, 'operation' | 'name'>;
}

export type Field = PathField | ArtifactField;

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

export const PARAM_TYPES = ['string', 'number', 'boolean', 'select'] as const;

/** What a service lets its stages set. */
export interface Param {
  readonly name: string;
  readonly label?: string;
  readonly type: (typeof PARAM_TYPES)[number];
  readonly required: boolean;
  readonly default?: ParamValue;
  readonly options?: readonly string[];
}

export interface Operation {
  readonly name: string;
  readonly queue: string;
  /** When false, the queue exists and nothing of ours consumes it. */
  readonly enabled: boolean;
  /** How many invocations of a function its queue may feed at once. */
  readonly maxConcurrency: number;
  /** How many of those one share may occupy. Missing when the operation has no second destination. */
  readonly fairShare?: number;
  readonly params?: readonly Param[];
}

export interface UploadSettings {
  readonly queue: string;
  readonly rules: readonly UploadRule[];
  /** The ARNs of the topics and rules that may send to the queue. */
  readonly via: readonly string[];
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

/** What the operator opens to tenants' own workflows. */
export interface TenantWorkflowSettings {
  readonly operations: readonly {
    readonly operation: string;
    readonly description?: string;
    readonly maxTimeoutMs: number;
  }[];
  readonly paths: readonly string[];
  /** The longest timeout of a tenant's own stage. */
  readonly maxTimeoutMs: number;
}

/** What the functions know. It ships in their bundles, because all of Lambda's variables together hold 4 KB. */
export interface RuntimeConfig {
  readonly workflows: readonly Workflow[];
  readonly retentionMs: number;
  /** Without it, blocks stay. */
  readonly blockRetentionMs?: number;
  readonly operations: readonly Operation[];
  readonly callbackBaseUrl?: string;
  /** The file's destinations, as every function may know them. */
  readonly listings: readonly Listing[];
  /** The same with their addresses, which only the forwarder gets. */
  readonly destinations: readonly Destination[];
  readonly bindings: readonly Binding[];
  readonly uploads?: UploadSettings;
  readonly events?: EventSettings;
  readonly tenantWorkflows?: TenantWorkflowSettings;
}

export const ARCHITECTURES = ['arm64', 'x86_64'] as const;
export type Architecture = (typeof ARCHITECTURES)[number];

export interface ShippedFile {
  /** An absolute path. */
  readonly from: string;
  /** Its path in the function's bundle. */
  readonly to: string;
  readonly bytes: number;
}

export interface Service extends Operation {
  /** An absolute path. */
  readonly handler?: string;
  /** How long the handler may take over one run. */
  readonly handlerTimeoutMs: number;
  readonly memoryMb: number;
  readonly ephemeralStorageMb?: number;
  readonly architecture: Architecture;
  readonly files: readonly ShippedFile[];
  /** ARNs. */
  readonly layers: readonly string[];
  /** The names that its handler may read. */
  readonly secrets: readonly string[];
  readonly logLevel?: string;
  readonly env: Readonly<Record<string, string>>;
}

export interface Config extends RuntimeConfig {
  readonly engine: Pick<Service, 'queue' | 'logLevel'> & { readonly maxConcurrency?: number };
  readonly operations: readonly Service[];
  readonly mediaBucket?: string;
}
