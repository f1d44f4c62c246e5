import { setTimeout as sleep } from 'node:timers/promises';
import { DynamoDBClient, GetItemCommand } from '@aws-sdk/client-dynamodb';
import { messagesIn } from '../support/sent.ts';
import { startStack } from '../support/stack.ts';
import { ACCESS_LOG_BYTES, LOG_EVENT_BYTES, PRICES, platformLogBytes, readUnits, writeUnits } from './prices.ts';
import { DEPLOYED_PACE, median, sum } from './rig.ts';

const WARM_UP = 30;
const SAMPLES = 21;
const QUIET_MS = 50;

/** A destination's cached settings and its health, and a tenant's limits and day, grow with time, and not with runs. Its rows do not. */
const isUpkeep = ({ input }) => {
  const [batched] = Object.values(input.RequestItems ?? {})[0]?.Keys ?? [];
  if (batched?.pk.S.startsWith('workflows#')) return true;
  const { pk, sk } = input.Key ?? input.Item ?? {};
  if (sk?.S === 'inUse') return true;
  return Boolean(pk && /^(dest|account|usage)#/.test(pk.S) && !sk.S.startsWith('held#'));
};

/** A stack on which one piece of work at a time is counted and billed. Its sweeper runs only when it is invoked. */
export async function startMeter(config, pace = {}) {
  let reading = { invocations: [], logBytes: 0 };
  const stack = await startStack(config, {
    pace: { ...DEPLOYED_PACE, minuteMs: 3_600_000, ...pace },
    events: {
      log(fn, line) {
        if (isBilled(fn)) reading.logBytes += Buffer.byteLength(line) + LOG_EVENT_BYTES;
      },
      invoked: (fn, durationMs, event) => isBilled(fn) && reading.invocations.push({ fn, durationMs, event }),
    },
  });
  const isBilled = (fn) => fn.name !== 'sweeper';
  const dynamodb = new DynamoDBClient(stack.aws);
  const itemAt = async (Key) =>
    (await dynamodb.send(new GetItemCommand({ TableName: stack.outputs.TableName, Key, ConsistentRead: true }))).Item;
  const finished = (name) => reading.invocations.filter(({ fn }) => fn.name === name).length;
  async function untilQuiet() {
    const activity = () => reading.invocations.length + stack.calls.length;
    for (let seen; seen !== activity(); await sleep(QUIET_MS)) seen = activity();
  }

  /** What `work` takes, with upkeep counted apart. */
  async function measure(work) {
    reading = { invocations: [], logBytes: 0 };
    stack.calls.length = 0;
    await work();
    await untilQuiet();
    const { true: upkeep = [], false: calls = [] } = Object.groupBy(stack.calls, isUpkeep);
    return { ...reading, calls, upkeep: upkeep.length };
  }

  /** Reads each item before it is written, which slows the work: its durations are not used. */
  async function unitsOf(work) {
    const writes = [];
    let read = 0;
    const remove = stack.intercept(async (call) => {
      const { operation, input } = call;
      if (!stack.functionOf(call) || call.service !== 'dynamodb' || isUpkeep(call)) return;
      if (operation === 'GetItem' || operation === 'BatchGetItem') {
        for (const key of Object.values(input.RequestItems ?? {})[0]?.Keys ?? [input.Key])
          read += readUnits(await itemAt(key));
      } else if (operation === 'Query') {
        // The rows that one run's work asks for are far below 4 KB.
        read += 1;
      } else {
        const key = input.Key ?? { pk: input.Item.pk, sk: input.Item.sk };
        writes.push({ key, before: await itemAt(key) });
      }
    });
    await measure(work);
    remove();
    const units = { purged: false, read, written: 0 };
    for (const each of Map.groupBy(writes, ({ key }) => JSON.stringify(key)).values()) {
      const versions = [...each.map(({ before }) => before), await itemAt(each[0].key)];
      // A run that has objects stays due, and the engine deletes it when it expires. TTL deletes any other for nothing.
      if (versions.at(-1)?.dueAt && versions.at(-1).endedAt) {
        Object.assign(units, { purged: true, read: units.read + readUnits(versions.at(-1)) });
        versions.push(undefined);
      }
      units.written += sum(versions.slice(1).map((item, index) => writeUnits(versions[index], item)));
    }
    return units;
  }

  /** The median of each part of the bill, in dollars for a million, and the most calls that any sample made. */
  async function price(work, { warmUp = WARM_UP, samples = SAMPLES } = {}) {
    for (let n = 0; n < warmUp; n++) await measure(work);
    const taken = [];
    for (let n = 0; n < samples; n++) taken.push(await measure(work));
    const units = await unitsOf(work);
    const bills = taken.map((sample) => bill(sample, units));
    const parts = Object.fromEntries(
      Object.keys(bills[0]).map((part) => [part, median(bills.map((each) => each[part]))]),
    );
    return {
      ...{ parts, cost: sum(Object.values(parts)), written: units.written },
      calls: Math.max(...taken.map(({ calls }) => calls.length)),
      upkeep: sum(taken.map(({ upkeep }) => upkeep)),
    };
  }

  return { stack, finished, measure, price };
}

/** No batching is assumed: each message has a send, a receive, a delete and an invocation of its own. */
function bill({ invocations, calls, logBytes }, { read, written, purged }) {
  const messages = invocations.flatMap(({ event }) => event.Records ?? []);
  const requests = invocations.filter(({ event }) => event.httpMethod).length;
  // SQS drops a repeat, and bills its send.
  const ids = calls.flatMap(messagesIn).map(({ MessageDeduplicationId }) => MessageDeduplicationId ?? {});
  const repeats = ids.length - new Set(ids).size;
  const count = (operation) => calls.filter((call) => call.operation === operation).length;
  const gbSeconds = sum(invocations.map(({ fn, durationMs }) => (Math.ceil(durationMs) / 1000) * (fn.memoryMb / 1024)));
  return {
    dynamodb: written * PRICES.writeUnit + read * PRICES.readUnit,
    sqs:
      (repeats + sum(messages.map(({ body }) => 2 * Math.ceil(Buffer.byteLength(body) / 65_536) + 1))) *
      PRICES.sqsRequest,
    s3: count('PutObject') * PRICES.s3Put + count('GetObject') * PRICES.s3Get,
    lambda: invocations.length * PRICES.lambdaRequest + gbSeconds * PRICES.lambdaGbSecond,
    // Its wake, its invocation, and a LIST, which is priced as a PUT.
    purge: purged ? 3 * PRICES.sqsRequest + PRICES.lambdaRequest + PRICES.s3Put : 0,
    api: requests * PRICES.httpRequest,
    logs:
      ((logBytes + sum(invocations.map(({ fn }) => platformLogBytes(fn))) + requests * ACCESS_LOG_BYTES) / 2 ** 30) *
      PRICES.logGb,
  };
}
