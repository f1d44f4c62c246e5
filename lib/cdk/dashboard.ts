import { Stack } from 'aws-cdk-lib';
import { Alarm, AlarmStatusWidget, Dashboard, GraphWidget, type IMetric } from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import type { Metric } from '../platform/metric-names.ts';
import { countOf, deadLetters, destinationsDown, functionErrors, queueAges, type Watched } from './watched.ts';

/** Three rows under the alarms: the runs, the queues and the functions. */
export function createDashboard(scope: Construct, watched: Watched, alarms: readonly Alarm[]): Dashboard {
  const graph = (title: string, left: IMetric[], right?: IMetric[]): GraphWidget =>
    new GraphWidget({ title, left, right, width: 8 });
  const counts = (...names: Metric[]): IMetric[] => names.map((name) => countOf(watched, name));
  const { requests, clientErrors, serverErrors, latency } = watched.api.metrics;
  const [queues, functions] = [[...watched.queues], [...watched.functions]];
  const waiting = queues.map(([label, { queue }]) => queue.metricApproximateNumberOfMessagesVisible({ label }));
  const durations = functions.map(([label, each]) => each.metricDuration({ label, statistic: 'p99' }));
  const throttles = functions.map(([label, each]) => each.metricThrottles({ label }));
  // An emulator that skips alarms cannot give their Arn attribute.
  const byName = alarms.map((alarm) => Alarm.fromAlarmName(alarm, 'ByName', alarm.alarmName));

  return new Dashboard(scope, 'Dashboard', {
    // The regions of an account share their dashboards' names.
    dashboardName: `${watched.name}-${Stack.of(scope).region}`,
    widgets: [
      [new AlarmStatusWidget({ title: 'Alarms', alarms: byName, width: 24 })],
      [
        graph('Runs', counts('RunsOpened', 'RunsFailed', 'HandOffsUnmatched', 'UploadsUnmatched'), counts('Sweeps')),
        graph(
          'Failures',
          counts(
            'StagesFailed',
            'OwnStagesFailed',
            'DeliveryFailures',
            'EventFailures',
            'MessageErrors',
            'DeadLetters',
          ),
          [destinationsDown(watched)],
        ),
        graph('API', [requests, clientErrors, serverErrors], [latency]),
      ],
      [
        graph('Waiting messages', waiting),
        graph('Age of the oldest message', queueAges(watched)),
        graph('Dead letters', deadLetters(watched)),
      ],
      [
        graph('Function errors', functionErrors(watched)),
        graph('Function throttles', throttles),
        graph('Function duration, p99', durations),
      ],
    ],
  });
}
