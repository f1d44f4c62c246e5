// What Stagewire tells the product around it, as CloudEvents 1.0. `data` may gain fields.

export const EVENT_TYPES = [
  'stagewire.run.ended',
  'stagewire.stage.failed',
  'stagewire.destination.down',
  'stagewire.destination.up',
  'stagewire.destination.failing',
  'stagewire.destination.working',
] as const;

export type EventType = (typeof EVENT_TYPES)[number];

interface CloudEvent<Type extends EventType, Data> {
  specversion: '1.0';
  /** The same on every delivery: key side effects on it. */
  id: string;
  /** The deployment's name. */
  source: string;
  type: Type;
  /** When it happened, in ISO 8601. */
  time: string;
  /** A run's id, or a destination's name. */
  subject: string;
  datacontenttype: 'application/json';
  data: Data;
}

export interface RunEventHead {
  /** The label of a replay, whose events are about a trial. */
  replay?: string;
  runId: string;
  tenant: { organisationId: string; projectId: string };
  workflow: { id: string; name: string; version?: number; owner?: 'organisation' | 'project' };
  key: string;
  device: { deviceKey?: string; deviceName?: string; provider?: string; storageSolution?: string; siteIds?: string[] };
  sourceRef?: string;
  traceId: string;
}

export interface RunEnding {
  state: 'completed' | 'failed' | 'noResult' | 'cancelled';
  stages: { operation: string; state: 'resolved' | 'failed' | 'timedOut' | 'cancelled' | 'skipped'; reason?: string }[];
}

export interface FailedStage {
  operation: string;
  state: 'failed' | 'timedOut';
  reason: string;
}

export interface DestinationChange {
  /** Who stored the destination. One of the configuration file has no tenant. */
  tenant?: { organisationId: string; projectId: string };
  operation: string;
  /** Why it is failing. */
  cause?: 'refused' | 'failed' | 'timedOut' | 'silent' | 'unclaimed' | 'throttled';
  lastError?: string;
}

export type RunEndedEvent = CloudEvent<'stagewire.run.ended', RunEventHead & RunEnding>;
export type StageFailedEvent = CloudEvent<'stagewire.stage.failed', RunEventHead & FailedStage>;
export type DestinationEvent = CloudEvent<
  `stagewire.destination.${'down' | 'up' | 'failing' | 'working'}`,
  DestinationChange
>;
export type StagewireEvent = RunEndedEvent | StageFailedEvent | DestinationEvent;
