// What the author of a stage or a worker reads and returns.

export interface Marker {
  /** With the device and `startTimestamp`, the marker's identity. At most 64 bytes. */
  name: string;
  /** Unix seconds. */
  startTimestamp: number;
  endTimestamp?: number;
  description?: string;
  siteId?: string;
  groupId?: string;
  categories?: { name: string }[];
  tags?: { name: string }[];
  events?: {
    name?: string;
    description?: string;
    startTimestamp?: number;
    endTimestamp?: number;
    duration?: number;
    tags?: (string | { name: string })[];
  }[];
  metadata?: Record<string, unknown>;
  detections?: { runId: string; trackId: string | number }[];
}

interface Labelled {
  label?: string;
  classId?: number;
  confidence?: number;
  meta?: Record<string, unknown>;
}

export type Box = Labelled & { frame: number; timestampMs?: number } & (
    | { x: number; y: number; w: number; h: number }
    | { x1: number; y1: number; x2: number; y2: number }
  );

export interface Detection {
  /** `runId` is the detection's identity within the recording. */
  source: { runId: string; kind?: string; name?: string; version?: string };
  /** `pixel` needs `media.width` and `media.height`. */
  coordinateSpace: 'pixel' | 'normalized';
  task?: 'detection' | 'pose';
  schemaVersion?: string;
  media?: { width?: number; height?: number; fps?: number; frameCount?: number; rotation?: number };
  tracks: (Labelled & { id: string | number; boxes: Box[] })[];
}

export interface MediaPatch {
  mediaKey?: string;
  mediaId?: string;
  description?: string;
  star?: boolean;
  tagNames?: string[];
  eventNames?: string[];
  markerNames?: string[];
}

export type Block =
  { type: 'marker'; data: Marker } | { type: 'detection'; data: Detection } | { type: 'media-patch'; data: MediaPatch };

/** Values for later stages to route on, or blocks for the platform to store. */
export type Output = { result: Record<string, unknown>; blocks?: never } | { blocks: Block[]; result?: never };

/** One tracked object in `inputs.classify.details`. */
export interface ClassifiedObject {
  id: string | number;
  classified: string;
  frames?: number[] | null;
  /** `[x1, y1, x2, y2]` for each frame, sometimes with the frame's number as a fifth entry. */
  traject?: number[][] | null;
  frameWidth?: number;
  frameHeight?: number;
  distance?: number;
  isStatic?: boolean;
}

export interface Classification {
  properties?: string[] | null;
  objectCount?: number;
  details?: ClassifiedObject[] | null;
}

export interface Previous {
  key: string;
  /** Unix seconds. */
  recordingTimestamp: number;
  /** What the stage returned for that clip. Blocks are here in their stored form, by type. */
  result: { markers?: Marker[]; detections?: Detection[]; mediaPatches?: MediaPatch[] } & Record<string, unknown>;
}

/** The run, as an internal stage receives it. */
export interface WorkflowRun {
  operation: string;
  runId: string;
  workflowId: string;
  workflowName: string;
  origin: 'automatic' | 'manual' | 'replay';
  sourceRef?: string;
  /** The recording's object key in `storage.uri`. */
  key: string;
  /** Unix seconds: the hand-off's, or else the time at which it was sent. */
  recordingTimestamp: number;
  traceId: string;
  user: { organisationId: string; projectId: string };
  device: {
    deviceKey?: string;
    deviceName?: string;
    provider?: string;
    storageSolution?: string;
    siteIds?: string[];
    groupIds?: string[];
  };
  inputs: { classify?: Classification } & Record<string, unknown>;
  results: Record<string, unknown>;
  /** The stage's parameters, with their defaults. */
  params: Record<string, string | number | boolean>;
  /** For a `sequential` stage: the latest earlier clip of this device that resolved it. */
  previous?: Previous;
  /** `s3://<media bucket>`, which the stage's role may read. */
  storage: { uri: string };
}

/** Version 1 may gain fields. */
type Open<Fields> = Fields & { [field: string]: unknown };

export type JsonValue = null | boolean | number | string | { readonly rawJSON: string } | JsonValue[] | JsonMembers;
export interface JsonMembers {
  [key: string]: JsonValue;
}

/** What a worker receives. It is spelled out so that a worker's types need no schema library. */
export type Invocation = Open<{
  schema: 'uug.ai/workflow-invocation/v1';
  /** The same on every delivery, also after a manual retry: key side effects on it. */
  executionId: string;
  runId: string;
  traceId?: string;
  workflow: Open<{ id: string; name?: string }>;
  stage: Open<{ operation: string }>;
  tenant: Open<{ organisationId: string; projectId: string }>;
  media: Open<{ key: string; signedUrl?: string }>;
  device?: Open<{ key?: string; name?: string; siteIds?: string[] }>;
  /** The binding's `fields`. */
  data?: JsonMembers;
  /** Missing with `completionMode: delivered`. */
  callback?: Open<{ url: string; method: 'POST'; resultSchema: 'uug.ai/workflow-result/v1' }>;
}>;
