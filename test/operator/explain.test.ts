import { expect, test } from 'vitest';
import { parseHandOff } from '../../lib/contract/hand-off.ts';
import { explain } from '../../lib/engine/explain.ts';
import { cli } from '../support/cli.ts';
import { handOff } from '../support/client.ts';
import { load } from '../support/config.ts';
import { after, webhooks } from '../support/stack.ts';

const saw = (value) => ({
  operation: 'classify',
  condition: { path: 'inputs.classify.properties', op: 'contains', value },
});
const night = [{ day: 4, enabled: true, timezone: 'Europe/Brussels', segments: [{ start: 0, end: 21_600 }] }];
const { config } = load({
  workflows: {
    definitions: {
      gate: {
        stages: [
          after('ask', saw('person')),
          after('plates', saw('car')),
          after('tell', 'ask'),
          after('archive', 'tell'),
          after('fine', ['ask', 'plates'], { needsMode: 'all' }),
          { operation: 'strict' },
        ],
      },
      night: { triggers: [{ devices: [{ key: 'dock' }] }, { weeklySchedule: night }], stages: [{ operation: 'ask' }] },
    },
  },
  forwarder: webhooks('https://acme.example', {
    ask: {
      includeSignedUrl: true,
      fields: {
        seen: { path: 'inputs.classify.properties.*' },
        none: { path: 'results.x' },
        org: { path: 'tenant.organisationId' },
      },
    },
    strict: { fields: { plate: { path: 'inputs.plate', required: true } } },
  }),
});
const [gate, atNight] = await explain(config, parseHandOff(JSON.stringify(handOff({ signedUrl: 'HUSH' }))), 0);

test('each trigger says what it found', () => {
  expect(atNight).toMatchObject({ triggered: false, stages: [{ fires: false }] });
  expect(atNight.reason).toBe(
    'trigger 1: device "gate" is not among the trigger\'s devices; trigger 2: Thursday 16:00:00 in Europe/Brussels is outside the weekly schedule',
  );
});

test('a stage fires, waits for others, or can never fire', () => {
  expect(gate.stages.map(({ operation, fires, waitsFor }) => [operation, fires, waitsFor])).toEqual([
    ['ask', true, []],
    ['plates', false, []],
    ['tell', false, ['ask']],
    ['archive', false, ['tell']],
    ['fine', false, []],
    ['strict', true, []],
  ]);
  expect(gate.stages[1].reason).toBe('inputs.classify.properties contains "car" is false (found ["person"])');
});

test('it shows the invocation that would leave, or why none would', () => {
  expect(gate.stages[0].invocation).toMatchObject({
    runId: gate.runId,
    media: { signedUrl: expect.stringContaining('.invalid') },
  });
  expect(gate.stages[0].invocation.data).toEqual({ seen: ['person'], org: 'acme' });
  expect(gate.stages[5].reason).toContain('the required field "plate" has no value at inputs.plate');
});

test("the command reads standard input, and keeps a hand-off's text out of the terminal's control", async () => {
  const input = JSON.stringify(handOff({ device: { deviceName: '\u001b[2J\u009b' } }));
  const { code, stdout } = await cli(['explain', '-'], { input });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/forwarder fires.*flag waits for forwarder/s)]);
  expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
});
