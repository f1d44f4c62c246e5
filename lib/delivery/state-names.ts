// The states that the API reports. The console lists them too, so this file imports nothing.

/** The worst first. */
export const HEALTH_STATES = ['down', 'failing', 'paused', 'healthy'] as const;

export const DELIVERY_STATES = [
  'waiting',
  'delivered',
  'resolved',
  'failed',
  'timedOut',
  'cancelled',
  'skipped',
] as const;
