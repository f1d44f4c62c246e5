import {
  Alarm,
  type AlarmProps,
  ComparisonOperator,
  type IMetric,
  MathExpression,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import { Construct } from 'constructs';
import type { AlarmThresholds, StagewireProps } from './props.ts';
import { countOf, deadLetters, destinationsDown, functionErrors, PERIOD, queueAges, type Watched } from './watched.ts';

/** CloudWatch's limit on the metrics of one alarm. */
const METRICS_PER_ALARM = 10;

const DEFAULT_THRESHOLDS: Required<AlarmThresholds> = {
  deadLetters: 1,
  lateMinutes: 15,
  functionErrors: 1,
  messageErrors: 1,
  apiErrors: 1,
  failedStages: 10,
  destinationsDown: 10,
};

interface Rule extends Partial<Pick<AlarmProps, 'threshold' | 'evaluationPeriods'>> {
  readonly meaning: string;
  /** The alarm looks at the highest. */
  readonly metrics: readonly IMetric[];
  /** What to take off each metric first. */
  readonly allowances?: readonly number[];
  /** It goes off when the metric stops, not when it rises. */
  readonly heartbeat?: boolean;
}

/** Each key is a heading of docs/reference/runbook.md. One customer's trouble is that customer's state, and rings none. */
function rulesFor(watched: Watched, at: Required<AlarmThresholds>): Record<string, Rule> {
  return {
    'dead-letters': {
      meaning: 'A dead-letter queue holds messages',
      metrics: deadLetters(watched),
      threshold: at.deadLetters,
    },
    'queue-age': {
      meaning: `A message is more than ${at.lateMinutes} minutes late`,
      metrics: queueAges(watched),
      allowances: [...watched.queues.values()].map(({ backOff }) => backOff.toSeconds()),
      threshold: 60 * at.lateMinutes,
    },
    'function-errors': {
      meaning: 'A function crashed or timed out',
      metrics: functionErrors(watched),
      threshold: at.functionErrors,
    },
    // The handlers catch these, so Lambda counts no error.
    'message-errors': {
      meaning: 'Messages keep failing on calls to AWS',
      metrics: [countOf(watched, 'MessageErrors')],
      threshold: at.messageErrors,
      evaluationPeriods: 2,
    },
    'api-5xx': {
      meaning: 'The API answered with a server error',
      metrics: [watched.api.metrics.serverErrors],
      threshold: at.apiErrors,
    },
    'failed-stages': {
      meaning: 'Internal stages, or stages without a binding, are failing',
      metrics: [countOf(watched, 'OwnStagesFailed')],
      threshold: at.failedStages,
    },
    'destinations-down': {
      meaning: 'Many destinations are down at once',
      metrics: [destinationsDown(watched)],
      threshold: at.destinationsDown,
    },
    'silent-sweeper': {
      meaning: 'No sweep has finished, so timeouts and repairs have stopped',
      metrics: [countOf(watched, 'Sweeps')],
      evaluationPeriods: 2,
      heartbeat: true,
    },
  };
}

/** A rule over more than ten metrics takes several alarms: `…-queue-age`, `…-queue-age-2` and so on. */
export function createAlarms(
  stack: Construct,
  watched: Watched,
  { alarmTopic: topic, alarmThresholds }: StagewireProps,
): Alarm[] {
  const scope = new Construct(stack, 'Alarms');
  const alarms: Alarm[] = [];
  for (const [key, rule] of Object.entries(rulesFor(watched, { ...DEFAULT_THRESHOLDS, ...alarmThresholds }))) {
    const { meaning, threshold = 1, evaluationPeriods = 1, heartbeat } = rule;
    for (let start = 0; start < rule.metrics.length; start += METRICS_PER_ALARM) {
      const id = start === 0 ? key : `${key}-${start / METRICS_PER_ALARM + 1}`;
      alarms.push(
        new Alarm(scope, id, {
          alarmName: `${watched.name}-${id}`,
          alarmDescription: `${meaning}. See "${key}" in Stagewire's docs/reference/runbook.md.`,
          metric: highest(rule, start),
          threshold,
          evaluationPeriods,
          comparisonOperator: heartbeat
            ? ComparisonOperator.LESS_THAN_THRESHOLD
            : ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
          treatMissingData: heartbeat ? TreatMissingData.BREACHING : TreatMissingData.NOT_BREACHING,
        }),
      );
    }
  }
  if (topic) for (const alarm of alarms) alarm.addAlarmAction({ bind: () => ({ alarmActionArn: topic.topicArn }) });
  return alarms;
}

function highest({ metrics, allowances }: Rule, start: number): IMetric {
  const [first] = metrics;
  if (first && metrics.length === 1 && !allowances) return first;
  const part = metrics.slice(start, start + METRICS_PER_ALARM);
  // No FILL: it would put a zero where the newest value is only late, and keep the alarm from going off.
  const terms = part.map((_, index) => `m${index}${allowances ? ` - ${allowances[start + index]}` : ''}`);
  return new MathExpression({
    expression: `MAX([${terms.join(', ')}])`,
    usingMetrics: Object.fromEntries(part.map((metric, index) => [`m${index}`, metric])),
    label: 'highest',
    period: PERIOD,
  });
}
