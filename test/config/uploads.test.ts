import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { handOffFor } from '../../lib/workflow/uploads.ts';
import { load, mistakes } from '../support/config.ts';

const workflows = { definitions: { all: { stages: [] } } };
const rulesOf = (...uploads) => load({ workflows, media: { uploads } }).config.uploads.rules;
const errorsIn = (text) => mistakes(text).filter((line) => line.includes(': error: '));
const fit = (rules, key) => handOffFor(rules, { key, size: 1, time: 5000 })?.handOff;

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
  ])('%s on %j: %s', (pattern, key, fits) => {
    expect(fit(rulesOf({ pattern, organisationId: 'acme' }), key) !== undefined).toBe(fits);
  });

  test.each([
    ['{deviceKey}_{timestamp}_*', 'cam_1_1790258400_6_x', 'cam_1', 1790258400],
    ['{deviceKey}/*{timestamp}.mp4', 'cam/clip1790258400999.mp4', 'cam', 1790258400],
    ['{deviceKey}/**', 'cam/a/b', 'cam', 5],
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
