import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readEnvelope } from '../../lib/blocks/envelope.ts';
import { withoutCredentials } from '../../lib/contract/credentials.ts';
import { formatDuration, parseDuration } from '../../lib/contract/duration.ts';
import { InputError } from '../../lib/contract/errors.ts';
import { parseHandOff } from '../../lib/contract/hand-off.ts';
import { canonicalJson, jsonEquals, parseJson } from '../../lib/contract/json.ts';
import { parseMessage } from '../../lib/contract/messages.ts';
import { canonicalNumber, compareNumbers } from '../../lib/contract/numbers.ts';
import { parseFailure, parseResult } from '../../lib/contract/result.ts';
import { clip, decodeText, printable } from '../../lib/contract/text.ts';
import { parseRetryAfter } from '../../lib/destinations/providers/webhook/retry-after.ts';
import { parsePageSize, parseRunFilter } from '../../lib/runs/filter.ts';
import { listedIn } from '../../lib/runs/listing.ts';
import { readInvocation } from '../../lib/sdk/worker/invocation.ts';
import { handOff, resultBody } from '../support/client.ts';
import { damagedText, mutationsOf, SEED } from '../support/fuzz.ts';
import { vectors } from '../support/vectors.ts';

const check = (property, numRuns = 400) => fc.assert(property, { seed: SEED, numRuns });

/** A parser may accept its input, or refuse it in words; nothing else. */
function acceptsOrExplains(parse) {
  try {
    parse();
  } catch (error) {
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(/\w+ \w+/);
    expect(error.message).not.toMatch(/\[object |is not valid$/);
    expect(error.message.length).toBeLessThan(1500);
  }
}

describe.each([
  ['a hand-off', parseHandOff, handOff({ key: 'a.mp4', origin: 'manual', workflowId: 'w' })],
  ['a queued hand-off', parseMessage, handOff({ key: 'a.mp4' })],
  [
    'a reply',
    parseMessage,
    handOff({
      key: 'a',
      operation: 'x',
      runId: 'a'.repeat(24),
      results: { x: {} },
      failure: { reason: 'r' },
      stagewire: { round: 1, wake: false },
    }),
  ],
  ['a callback', parseResult, resultBody('ask', { result: { a: 1 }, payload: null })],
  [
    'an invocation',
    (text) => readInvocation(Buffer.from(text)),
    {
      ...{
        schema: 'uug.ai/workflow-invocation/v1',
        executionId: 'e',
        runId: 'r',
        workflow: { id: 'w' },
        stage: { operation: 'a' },
      },
      ...{ tenant: { organisationId: 'o', projectId: 'p' }, media: { key: 'k' }, data: { id: 1234567890123456 } },
    },
  ],
  ['a failure', parseFailure, { reason: 'gave up' }],
])('%s', (_name, parse, valid) => {
  test('with any value in any place is accepted or explained', async () => {
    await check(fc.property(mutationsOf(valid), (value) => acceptsOrExplains(() => parse(JSON.stringify(value)))));
  });

  test('with damaged text is accepted or explained, and can be dead-lettered', async () => {
    await check(
      fc.property(damagedText(JSON.stringify(valid)), (text) => {
        acceptsOrExplains(() => parse(text));
        expect(withoutCredentials(text)).toBeTypeOf('string');
      }),
    );
  });
});

test('an envelope with any value in any place is accepted or explained', async () => {
  const { run, cases } = vectors('blocks');
  const payloads = cases.filter(({ accepted }) => accepted).map(({ payload }) => mutationsOf(payload));
  const recording = { key: run.key, tenant: { organisationId: 'o', projectId: 'p' }, device: {} };
  await check(
    fc.property(fc.oneof(...payloads), (payload) =>
      acceptsOrExplains(() => readEnvelope(parseJson(JSON.stringify(payload))).mirrorFor(recording)),
    ),
    1500,
  );
});

test('any bytes are decoded or explained, and any text survives each encoding', async () => {
  await check(fc.property(fc.uint8Array(), (bytes) => acceptsOrExplains(() => decodeText(bytes, 'the file'))));
  await check(
    fc.property(fc.string({ unit: 'grapheme' }), (tail) => {
      const text = `{"${tail}`;
      for (const marked of [text, `\ufeff${text}`]) {
        const forms = [Buffer.from(marked), Buffer.from(marked, 'utf16le'), Buffer.from(marked, 'utf16le').swap16()];
        for (const bytes of forms) expect(decodeText(bytes, 'the file')).toBe(text);
      }
    }),
  );
});

test('any query is accepted or explained', async () => {
  const word = fc.oneof(
    fc.string(),
    fc.constantFrom('failed', '15m', '2026-01-01T00:00:00 01:00', '2026-13-45', '-1', '1e9'),
  );
  await check(
    fc.property(
      fc.record({ state: word, since: word, key: word, workflowId: word }, { requiredKeys: [] }),
      word,
      (query, limit) => {
        acceptsOrExplains(() => parseRunFilter(query, 0));
        acceptsOrExplains(() => parsePageSize(limit));
      },
    ),
  );
});

test('any cursor is accepted or explained, and any Retry-After is a wait or nothing', async () => {
  const cursor = Buffer.from(`1790258400000#${'a'.repeat(24)}`).toString('base64url');
  await check(fc.property(damagedText(cursor), (text) => acceptsOrExplains(() => listedIn(text))));
  const headers = fc.oneof(fc.string(), damagedText('Fri, 25 Dec 2026 12:00:00 GMT'), damagedText('120'));
  await check(fc.property(headers, (header) => (parseRetryAfter(header, 0) ?? 1) > 0));
});

test('a duration reads back as it was written, and nonsense is no duration', async () => {
  await check(fc.property(fc.nat(), (milliseconds) => parseDuration(formatDuration(milliseconds)) === milliseconds));
  expect(['90', 90, '1m30s', '1.5m'].map(parseDuration)).toEqual([90_000, 90_000, 90_000, 90_000]);
  for (const text of ['', '-5', '5x', 'm', '5m5', '1e3', '5 m']) expect(parseDuration(text)).toBeUndefined();
});

test('clipped text fits and is whole, and printable text has no control character', async () => {
  await check(
    fc.property(fc.string({ unit: 'binary', maxLength: 60 }), fc.integer({ min: 4, max: 80 }), (text, bytes) => {
      expect(Buffer.byteLength(clip(text, bytes))).toBeLessThanOrEqual(bytes);
      expect(clip(text, bytes).isWellFormed()).toBe(true);
      expect(printable(`\u001b[2J${text}`)).not.toMatch(/\p{Cc}/u);
    }),
  );
});

describe('JSON', () => {
  const numeral = fc.stringMatching(/^-?(0|[1-9]\d{0,22})(\.\d{1,22})?([eE][+-]?\d{1,3})?$/);

  test('every number is written back as it came', async () => {
    await check(
      fc.property(fc.array(numeral), fc.string(), (numerals, text) => {
        const json = `{"__proto__":${JSON.stringify(text)},"n":[${numerals.join(',')}]}`;
        expect(JSON.stringify(parseJson(json))).toBe(json);
      }),
    );
  });

  test('integers of any size compare as bigints do', async () => {
    await check(
      fc.property(fc.bigInt(), fc.bigInt(-2n, 2n), (left, step) => {
        const [a, b] = [parseJson(`${left}`), parseJson(`${left + step}.0`)];
        expect(Math.sign(compareNumbers(b, a)) || 0).toBe(Math.sign(Number(step)));
        expect(canonicalNumber(a) === canonicalNumber(b)).toBe(step === 0n);
      }),
    );
  });

  test('two values have one canonical text exactly when they are equal', async () => {
    const small = fc.jsonValue({ maxDepth: 2 }).map((value) => parseJson(JSON.stringify(value)));
    await check(fc.property(small, small, (a, b) => (canonicalJson(a) === canonicalJson(b)) === jsonEquals(a, b)));
    expect(canonicalJson(parseJson('{"b":[1.0,1e2,-0],"a":{}}'))).toBe('{"a":{},"b":[1,100,0]}');
  });
});
