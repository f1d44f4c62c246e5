const MiB = 1_048_576;

/** Every limit that a user can run into. docs/limits.md gives the reasons. */
export const LIMITS = {
  callbackBytes: MiB,
  handOffBytes: MiB,
  nesting: 64,
  invocationBytes: 8 * MiB,
  /** The inputs and results that a dispatch carries to an internal stage. */
  runDataBytes: 12 * MiB,
  /** A reply, which may echo all of that. */
  messageBytes: 16 * MiB,
  /** What one internal stage returns. */
  outputBytes: 2 * MiB,
  /** A stage's blocks in their stored form, escaped once more: one answer of a Lambda function must hold them. */
  storedBlocksBytes: 5_000_000,
  keyBytes: 1024,
  idBytes: 256,
  siteIds: 100,
  reasonBytes: 1000,
  blocks: 64,
  configBytes: 2 * MiB,
  stages: 100,
  operations: 100,
  /** A stored destination as JSON, with its secrets. */
  destinationBytes: 32_768,
  headers: 20,
  headerBytes: 8192,
  /** Signing secrets that were rotated out, and still sign. */
  retiredSecrets: 20,
  testsPerMinute: 10,
  /** Active ones, past which the API issues no more. */
  tokens: 100,
  organisationTokens: 1000,
  uploadPatterns: 100,
  /** What S3 takes in one request, and what the local stack does. */
  uploadBytes: 5120 * MiB,
  localObjectBytes: 256 * MiB,
  patternLength: 1000,
  /** Matching is linear, in a pattern's steps times the characters that it is tried on. */
  patternSteps: 2000,
  patternWork: 50_000_000,
} as const;

export function formatBytes(bytes: number): string {
  return `${bytes.toLocaleString('en-US')} bytes`;
}

/** Lambda returns at most 6 MB, and counts a body as it is escaped inside the result. */
export const RESPONSE_BUDGET = 5_500_000;

export function responseCost(text: string): number {
  return Buffer.byteLength(JSON.stringify(text));
}
