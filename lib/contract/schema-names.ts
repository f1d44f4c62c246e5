export const INVOCATION_SCHEMA = 'uug.ai/workflow-invocation/v1';
export const RESULT_SCHEMA = 'uug.ai/workflow-result/v1';

/** Stagewire's own headers on a delivery. */
export const HEADERS = {
  dispatchId: 'Stagewire-Dispatch-Id',
  recordedAt: 'Stagewire-Recorded-At',
  origin: 'Stagewire-Origin',
  heartbeatTimeout: 'Stagewire-Heartbeat-Timeout',
} as const;
