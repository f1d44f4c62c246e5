export const METRIC_NAMESPACE = 'Stagewire';

/** All are counts, with one dimension: `service`, the deployment's name. */
export const METRICS = [
  'RunsOpened',
  'RunsFailed',
  'HandOffsUnmatched',
  'UploadsUnmatched',
  'StagesFailed',
  /** Those that no customer answers for: internal stages, and stages without a binding. */
  'OwnStagesFailed',
  'DeliveryFailures',
  'EventFailures',
  /** How many are down, at each sweep. */
  'DestinationsDown',
  'DeadLetters',
  'MessageErrors',
  'Sweeps',
] as const;

export type Metric = (typeof METRICS)[number];
