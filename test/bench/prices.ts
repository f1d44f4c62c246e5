import { INDEXES, LISTED_ATTRIBUTES } from '../../lib/platform/layout.ts';
import { sum } from './rig.ts';

/** Dollars per million, in us-east-1. They are assumptions: check them before relying on the total. */
export const PRICES = {
  sqsRequest: 0.5,
  lambdaRequest: 0.2,
  lambdaGbSecond: 13.3334,
  httpRequest: 1,
  writeUnit: 0.625,
  readUnit: 0.125,
  s3Put: 5,
  s3Get: 0.4,
  logGb: 500_000,
};

/** Dollars a month, for each. */
export const MONTHLY = { alarmMetric: 0.1, metric: 0.3, dashboard: 3, secret: 0.4 };
export const MINUTES_A_MONTH = 730 * 60;

/** Lambda's own three lines for an invocation that succeeds, which are of the level `INFO`. */
export const platformLogBytes = ({ systemLogLevel }) => (systemLogLevel === 'WARN' ? 0 : 350);
/** What CloudWatch Logs adds to each event. */
export const LOG_EVENT_BYTES = 26;
/** An access log's line. */
export const ACCESS_LOG_BYTES = 300;
/** What DynamoDB adds to an index entry. */
const INDEX_OVERHEAD = 100;

function bytesOf(item = {}) {
  const sizeOf = ({ S, N }) => (S === undefined ? Math.ceil(N.length / 2) + 1 : Buffer.byteLength(S));
  return sum(Object.entries(item).map(([name, value]) => name.length + sizeOf(value)));
}

export const readUnits = (item) => Math.max(1, Math.ceil(bytesOf(item) / 4096));

function entryIn({ name, partitionKey, sortKey }, item) {
  if (!item?.[partitionKey] || !item[sortKey]) return undefined;
  const projected = ['pk', 'sk', partitionKey, sortKey, ...(name === INDEXES.due.name ? [] : LISTED_ATTRIBUTES)];
  const entry = Object.fromEntries(projected.filter((key) => item[key]).map((key) => [key, item[key]]));
  const units = Math.ceil((bytesOf(entry) + INDEX_OVERHEAD) / 1024);
  return { key: JSON.stringify([item[partitionKey], item[sortKey]]), text: JSON.stringify(entry), units };
}

/** A write is billed on the larger of the item before and after, and on each index entry that it changes. */
export function writeUnits(before, after) {
  const indexUnits = Object.values(INDEXES).map((index) => {
    const [was, is] = [entryIn(index, before), entryIn(index, after)];
    if (was?.text === is?.text) return 0;
    return was?.key === is?.key ? is.units : (was?.units ?? 0) + (is?.units ?? 0);
  });
  return Math.ceil(Math.max(bytesOf(before), bytesOf(after)) / 1024) + sum(indexUnits);
}
