import { Duration } from 'aws-cdk-lib';
import { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { METRIC_NAMESPACE, type Metric as MetricName } from '../platform/metric-names.ts';
import type { Api } from './api.ts';
import type { ConsumedQueue } from './fifo-queue.ts';

/** What the alarms and the dashboard look at. Queues and functions go by their labels. */
export interface Watched {
  readonly name: string;
  readonly queues: ReadonlyMap<string, ConsumedQueue>;
  readonly functions: ReadonlyMap<string, IFunction>;
  readonly api: Api;
}

export const PERIOD = Duration.minutes(5);

/** One of the counts that the functions publish. */
export function countOf({ name }: Watched, metricName: MetricName): Metric {
  const dimensionsMap = { service: name };
  return new Metric({ namespace: METRIC_NAMESPACE, metricName, dimensionsMap, statistic: 'Sum', period: PERIOD });
}

export function destinationsDown(watched: Watched): Metric {
  return countOf(watched, 'DestinationsDown').with({ statistic: 'Maximum' });
}

export function queueAges({ queues }: Watched): Metric[] {
  return [...queues].map(([label, { queue }]) => queue.metricApproximateAgeOfOldestMessage({ label }));
}

export function deadLetters({ queues }: Watched): Metric[] {
  return [...queues].map(([label, { deadLetterQueue }]) =>
    deadLetterQueue.metricApproximateNumberOfMessagesVisible({ label }),
  );
}

export function functionErrors({ functions }: Watched): Metric[] {
  return [...functions].map(([label, each]) => each.metricErrors({ label }));
}
