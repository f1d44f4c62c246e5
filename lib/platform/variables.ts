/** The environment variables through which the stack tells a function where things are. */
export const VARIABLES = {
  table: 'STAGEWIRE_TABLE',
  documentsBucket: 'STAGEWIRE_DOCUMENTS_BUCKET',
  mediaBucket: 'STAGEWIRE_MEDIA_BUCKET',
  workflowsQueue: 'WORKFLOWS_QUEUE',
  /** Names, where the workflows queue has a URL. */
  runsQueue: 'STAGEWIRE_RUNS_QUEUE',
  pumpsQueue: 'STAGEWIRE_PUMPS_QUEUE',
  apiUrl: 'STAGEWIRE_API_URL',
  tokenKeys: 'STAGEWIRE_TOKEN_KEYS',
  secrets: 'STAGEWIRE_SECRETS',
  /** The names that a handler may read, between commas. */
  handlerSecrets: 'STAGEWIRE_HANDLER_SECRETS',
  destinationKeys: 'STAGEWIRE_DESTINATION_KEYS',
  /** Set by the local stack only, where nobody wants to wait for minutes. */
  repairAfterMs: 'STAGEWIRE_REPAIR_AFTER_MS',
  secretMaxAgeMs: 'STAGEWIRE_SECRET_MAX_AGE_MS',
  /** Set by the local stack only. */
  allowLoopback: 'STAGEWIRE_ALLOW_LOOPBACK',
} as const;

/** The configuration's file, beside a function's bundle. */
export const CONFIG_FILE = 'config.json';

export function variable(name: keyof typeof VARIABLES): string {
  const value = process.env[VARIABLES[name]];
  if (!value) throw new Error(`${VARIABLES[name]} is not set; this function must be deployed by Stagewire's stack`);
  return value;
}

export function queueNames(): { workflowsUrl: string; runs: string; pumps: string } {
  return { workflowsUrl: variable('workflowsQueue'), runs: variable('runsQueue'), pumps: variable('pumpsQueue') };
}

export function optionalNumber(name: keyof typeof VARIABLES): number | undefined {
  const value = process.env[VARIABLES[name]];
  return value ? Number(value) : undefined;
}

/** What an internal stage's function gets on top of its `handlerTimeout`, to send its reply. */
export const STAGE_MARGIN_MS = 5000;
