import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testStage } from 'stagewire/testing';
import handOff from '../hand-off.json' with { type: 'json' };
import { handler } from './mark.ts';

// `testStage` judges the output by the stack's own rules, so an invalid marker fails this test.
test('a recording with a person in it gets a marker', async () => {
  const { result } = await testStage(handler, handOff);
  assert.equal(result.markers?.[0]?.description, 'People in view: 1');
});
