import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { parseNotification } from '../../lib/contract/upload.ts';
import { splitsOf } from '../../lib/workflow/key-pattern.ts';
import { handOffOf, readKey } from '../../lib/workflow/uploads.ts';
import { load, mistakes } from '../support/config.ts';

const workflows = { definitions: { all: { stages: [] } } };
const rulesOf = (...uploads) => load({ workflows, media: { uploads } }).config.uploads.rules;
const errorsIn = (text) => mistakes(text).filter((line) => line.includes(': error: '));
const uploadOf = (key) => ({ key, size: 1, time: 1790260000_000 });
function fit(rules, key) {
  const reading = readKey(rules, uploadOf(key));
  return reading && handOffOf(reading, uploadOf(key));
}

describe('a pattern', () => {
  test.each([
    ['*.mp4', 'a.mp4', true],
    ['*.mp4', 'a/b.mp4', false],
    ['*.mp4', 'aXmp4', false],
    ['*.mp4', 'a.mp4.tmp', false],
    ['**.mp4', 'a/b\n/c.mp4', true],
    ['in/**/*.mp4', 'in/a.mp4', true],
    ['in/**/*.mp4', 'in/a/b/c.mp4', true],
    ['in/**/x.mp4', 'in/ax.mp4', false],
    ['{deviceKey}/a', '/a', false],
    ['{deviceKey}/a', 'b/c/a', false],
    ['(a|b)+[c]?\\$^', '(a|b)+[c]?\\$^', true],
    ['{timestamp}.mp4', '20260924140000.mp4', false],
    ...['20260402173000', '202604021730', '2026040217', '260402173000', '020420261730', '20260402173000123'].map(
      (digits) => ['*{timestamp}*', `dock_${digits}.mp4`, false],
    ),
    ['{digits}.mp4', '12a.mp4', false],
    ['{time:YYYYMMDD}.mp4', '20260230.mp4', false],
    ['{time:YYYY.MM.DD}', '2026x04x02', false],
  ])('%s on %j: %s', (pattern, key, fits) => {
    expect(fit(rulesOf({ pattern, organisationId: 'acme' }), key) !== undefined).toBe(fits);
  });

  test.each([
    ['{deviceKey}_{timestamp}_*', 'cam_1_1790258400_6_x', 'cam_1', 1790258400],
    ['{deviceKey}/*{timestamp}.mp4', 'cam/clip1790258400999.mp4', 'cam', 1790258400],
    ['{deviceKey}/**', 'cam/a/b', 'cam', 1790260000],
    ['{deviceKey}/{timestamp}*', 'cam/1790258400123456.mp4', 'cam', 1790258400],
    ['{deviceKey}/{timestamp}000.mp4', 'cam/1790258400000.mp4', 'cam', 1790258400],
  ])('%s reads %s', (pattern, key, deviceKey, recordingTimestamp) => {
    expect(fit(rulesOf({ pattern, organisationId: 7 }), key)).toMatchObject({
      ...{ device: { deviceKey }, recordingTimestamp },
      tenant: { organisationId: '7', projectId: '7' },
    });
  });

  test('gives back any text that was put in its placeholders', async () => {
    const rules = rulesOf({ pattern: '{organisationId}/{projectId}/{deviceKey}/**' });
    const step = fc.string({ unit: 'grapheme', maxLength: 8 }).map((text) => `x${text.replace(/[/\0]/g, '')}`);
    const property = fc.property(step, step, step, step, (organisationId, projectId, deviceKey, rest) => {
      const { tenant, device } = fit(rules, [organisationId, projectId, deviceKey, rest].join('/'));
      expect({ ...tenant, ...device }).toEqual({ organisationId, projectId, deviceKey });
    });
    await fc.assert(property, { seed: Number(process.env.SEED ?? 1) });
  });

  test('that would keep a backtracking matcher busy for ever gives its answer', () => {
    const rules = rulesOf({ pattern: `${'**a'.repeat(300)}b`, organisationId: 'acme' });
    expect([fit(rules, 'a'.repeat(1024)), fit(rules, `${'a'.repeat(1023)}b`)?.key.length]).toEqual([undefined, 1024]);
  });

  test.each([
    ['{deviceKey}/*.mp4', 'leaves the organisation unknown'],
    ['{organizationId}/*', 'did you mean "{organisationId}"?'],
    ['{organisationId/*', 'has a "{" without its partner'],
    ['{organisationId}/{organisationId}', 'has {organisationId} twice'],
    ['{organisationId}{deviceKey}', 'nothing says where one ends'],
    ['{organisationId}/***', 'has "***"'],
    ['{organisationId}/{time:yyyyMMDD}', 'has "yyyy" in'],
    ['{organisationId}/{time:HHmmss}', 'has no YYYY'],
    ['{organisationId}/{time:YYYY-MM-DD/HH}/{time:MM.ss}', 'has no mm'],
    ['{organisationId}/{time:YYYYMMDD}_{timestamp}', 'keep one'],
    ['{organisationId}/{digits}{timestamp}', 'nothing says where one ends'],
    ['/{organisationId}/*', 'starts with "/"'],
  ])('%s is a mistake, with its line', (pattern, message) => {
    const [line, ...others] = errorsIn(`media:\n  uploads:\n    - pattern: "${pattern}"\n`);
    expect(line).toMatch(/^stagewire.yaml:3: error: media.uploads\[0\].pattern /);
    expect([line, others]).toEqual([expect.stringContaining(message), []]);
  });

  test('cannot name the organisation in two ways', () => {
    expect(errorsIn('media:\n  uploads:\n    - pattern: "{organisationId}/*"\n      organisationId: a\n')).toEqual([
      expect.stringMatching(/:4: error: .*organisationId is also in the pattern/),
    ]);
  });
});

describe("the manual's recorders", () => {
  const [, yaml] = /## Real recorders.*?```yaml\n(.*?)```/s.exec(readFileSync('docs/reference/uploads.md', 'utf8'));
  test.each([
    ['acme/1790258400_6-967003_front_door_200-200-400-400_24_769.mp4', 'front_door', '2026-09-24T14:00:00Z'],
    ['acme/1790258400_6-967003_front_gate_2_200-200-400-400_0_769.mp4', 'front_gate_2', '2026-09-24T14:00:00Z'],
    ['acme/recordings/2026-04-02/17/back_dock/30.05.mp4', 'back_dock', '2026-04-02T17:30:05Z'],
    ['acme/north/dock_2_20260402173000.mp4', 'dock_2', '2026-04-02T15:30:00Z'],
    ['acme/north/dock_20260102173000.mp4', 'dock', '2026-01-02T16:30:00Z'],
    ['acme/north/twice_20261025023000.mp4', 'twice', '2026-10-25T00:30:00Z'],
    ['acme/north/after_20261025033000.mp4', 'after', '2026-10-25T02:30:00Z'],
    ['acme/north/skipped_20260329023000.mp4', 'skipped', '2026-03-29T01:30:00Z'],
  ])('%s has one reading', (key, deviceKey, time) => {
    const rules = rulesOf(...parse(yaml).media.uploads);
    expect(readKey(rules, uploadOf(key)).ambiguities).toEqual([]);
    expect(fit(rules, key)).toMatchObject({
      device: { deviceKey, ...(key.includes('north') && { siteIds: ['north'] }) },
      recordingTimestamp: Date.parse(time) / 1000,
    });
  });
});

describe('a key', () => {
  test.each([
    ['{organisationId}_{deviceKey}_{timestamp}.mp4', 'north_west_gate_1790258400.mp4', '"north" or as "north_west"'],
    ['**/{organisationId}/**', 'a/b/c', '"a" or as "b"'],
    ['{organisationId}/{projectId}-*', 'acme/a-b-c', '{projectId} can be read'],
    ['{organisationId}/{projectId}/*', 'acme/*/a.mp4', "no tenant's id"],
    ['{organisationId}/{projectId}/*', `${'0'.repeat(24)}/rival/a.mp4`, "no tenant's id"],
  ])('without exactly one valid tenant is refused: %s on %s', (pattern, key, message) => {
    expect(() => fit(rulesOf({ pattern }), key)).toThrow(message);
  });

  test('whose device has two readings opens a run, and says so', () => {
    const rules = rulesOf({ pattern: '{organisationId}/{deviceKey}_*' });
    expect(readKey(rules, uploadOf('a/front_door_1')).ambiguities).toEqual([
      { name: 'deviceKey', readings: ['front', 'front_door'] },
    ]);
    expect(fit(rules, 'a/front_door_1').device).toEqual({ deviceKey: 'front' });
  });

  test('has all its splits between the first and the last', async () => {
    const fits = { name: /^[^/]+$/, step: /^[^/]*$/, any: /^/, steps: /(^|\/)$/, digits: /^\d+$/ };
    const every = ([part, ...rest], key, at) => {
      if (!part) return at === key.length ? [[at]] : [];
      const ends = Array.from({ length: key.length - at + 1 }, (_, length) => at + length);
      return ends
        .filter((end) => (part.text ? key.slice(at, end) === part.text : fits[part.kind].test(key.slice(at, end))))
        .flatMap((end) => every(rest, key, end).map((split) => [at, ...split]));
    };
    const character = fc.constantFrom('_', '/', '1');
    const part = fc.oneof(
      character.map((text) => [{ kind: 'literal', text }]),
      fc
        .constantFrom(...Object.keys(fits))
        .map((kind) => [...(kind === 'steps' ? [{ kind: 'literal', text: '/' }] : []), { kind }]),
    );
    const property = fc.property(
      fc.array(part, { maxLength: 4 }),
      fc.string({ unit: character, maxLength: 7 }),
      (parts, key) => {
        const all = every(parts.flat(), key, 0);
        const bound = (pick) => all[0].map((_, index) => pick(...all.map((split) => split[index])));
        expect(splitsOf(parts.flat(), key)).toEqual(all[0] && { first: bound(Math.min), last: bound(Math.max) });
      },
    );
    await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: 2000 });
  });
});

describe("a bucket's event", () => {
  const [time, bucket] = ['2026-09-24T14:00:00Z', { name: 'clips' }];
  const s3 = { bucket, object: { key: 'a+b%2B.mp4', size: 4, eTag: 'e' } };
  const direct = { Records: [{ eventName: 'ObjectCreated:Put', eventTime: time, s3 }] };
  const detail = { bucket, object: { key: 'a b+.mp4', size: 4, etag: 'e' } };
  const bridged = { source: 'aws.s3', 'detail-type': 'Object Created', time, detail };
  const topic = (body) => ({ Type: 'Notification', Message: JSON.stringify(body) });

  test.each([direct, topic(direct), bridged, topic(bridged)])('reads the same by every way (%#)', (body) => {
    expect(parseNotification(JSON.stringify(body))).toEqual([
      { bucket: 'clips', key: 'a b+.mp4', size: 4, eTag: 'e', time: Date.parse(time) },
    ]);
  });

  test.each([topic({ Event: 's3:TestEvent' }), { ...bridged, 'detail-type': 'Object Deleted' }])(
    'of another kind is no upload (%#)',
    (body) => {
      expect(parseNotification(JSON.stringify(body))).toEqual([]);
    },
  );
});
