const MiB = 1_048_576;

/** Every limit that a user can run into. `npm run schemas` lists them in docs/reference/limits.md. */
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
  /** Those of one organisation, over all its projects. */
  destinations: 100,
  waitingClaims: 10,
  /** Active ones, past which the API issues no more. */
  tokens: 100,
  organisationTokens: 1000,
  /** That one stage stores for one run, and the size of each. */
  artifacts: 100,
  artifactBytes: 256 * MiB,
  /** Lambda's, for a function once unzipped. Its layers count too. */
  bundleBytes: 250 * MiB,
  uploadPatterns: 100,
  /** What S3 takes in one request, and what the local stack does. */
  uploadBytes: 5120 * MiB,
  localObjectBytes: 256 * MiB,
  /** How deep groups of conditions nest, and how many conditions one list holds in all. */
  conditionDepth: 8,
  conditionNodes: 256,
  /** Those of one stage, and the characters of each. */
  params: 50,
  paramLength: 4096,
  /** The workflows that one project or organisation stores, their size together, and the size and stages of each. */
  tenantWorkflows: 25,
  tenantWorkflowsBytes: 131_072,
  tenantWorkflowBytes: 32_768,
  tenantStages: 20,
  tenantFields: 20,
  /** The work of those workflows' conditions together, and the most values that one condition is tried on. */
  tenantWork: 1000,
  tenantValues: 10_000,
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
