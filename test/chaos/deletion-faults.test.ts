import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { keyIdOf, unseal } from '../../lib/destinations/sealing.ts';
import { allStored, readStored } from '../../lib/destinations/stored.ts';
import { continueErasures } from '../../lib/engine/erasure.ts';
import { rotateDestinationKey } from '../../lib/operator/rotate-key.ts';
import { createSecretReader } from '../../lib/platform/secrets.ts';
import { REFUSAL } from '../support/refusal.ts';
import { manual, selfService, startStack } from '../support/stack.ts';
import { blocksWith, storedWith } from '../support/stored-text.ts';

// Plays an erasure and a rotation of the key once for each AWS call that they make, with a fault at that call.

let stack;
beforeAll(async () => {
  const config = {
    workflows: { definitions: { ask: manual({ operation: 'ask' }) } },
    forwarder: selfService({ ask: {} }),
  };
  // The tests make the sweeper's passes themselves.
  stack = await startStack(config, { pace: { minuteMs: 3_600_000, repairAfterMs: 20_000 } });
});
afterAll(() => stack?.stop());

const FAULTS = {
  fails: () => REFUSAL,
  'loses its answer': () => ({ loseAnswer() {} }),
  'is the last to be carried out': (state) => {
    state.isDead = true;
    return { loseAnswer() {} };
  },
};

/** Does `work` with a fault at the nth call of `caller`. False if it made fewer calls. */
async function struck(caller, nth, fault, work) {
  const state = { calls: 0, isDead: false };
  const remove = stack.intercept((call) => {
    if (stack.functionOf(call) !== caller) return undefined;
    if (state.isDead) return REFUSAL;
    return ++state.calls === nth ? fault(state) : undefined;
  });
  await work().finally(remove);
  return state.calls >= nth;
}

async function recorded(who, key, { open } = {}) {
  const runId = await stack.launch('ask', { key, inputs: { text: key.repeat(100) } }, who);
  await stack.stage(runId, 'ask', ({ held }) => held);
  if (open) return;
  await stack.callback(runId, 'ask', { payload: { blocks: blocksWith(key) } }, who);
  await stack.ended(runId, who);
}

describe.each(Object.entries(FAULTS))('when any one call %s', (_, fault) => {
  test('an erasure is finished by the sweeper, or has deleted nothing', { timeout: 600_000 }, async () => {
    await stack.request('PUT', '/destinations/ask', { body: { provider: 'pull' } });
    await recorded({}, 'neighbour');
    const markers = async () => (await stack.request('GET', '/markers')).body;
    const before = await markers();
    let nth = 0;
    for (let isStruck = true; isStruck; ) {
      const key = randomUUID();
      await Promise.all([recorded({}, key), recorded({}, key, { open: true })]);
      const planted = await storedWith(stack, key);
      const erase = () => stack.request('DELETE', `/media?key=${key}`);
      isStruck = await struck('api', ++nth, fault, erase);
      if ((await storedWith(stack, '"erasure#')).length === 0) {
        expect(await storedWith(stack, key), `call ${nth}`).toEqual(planted);
        await erase();
      }
      for (const days of [1, 2]) await continueErasures(stack.stores, Date.now() + days * 86_400_000, () => true);
      expect(await storedWith(stack, key, '"erasure#', '"held#'), `call ${nth}`).toEqual([]);
      expect(await markers(), `call ${nth}`).toEqual(before);
    }
    process.stderr.write(`An erasure was faulted at ${nth - 1} calls\n`);
    expect(nth).toBeGreaterThan(30);
  });

  test('a rotation of the key leaves every destination readable, and can be run again', async () => {
    for (const projectId of ['a', 'b']) {
      const who = await stack.newTenant({ organisationId: 'rotated', projectId });
      await stack.request('PUT', '/destinations/ask', { ...who, body: { provider: 'pull' } });
    }
    const { destinations } = stack.stores;
    const ids = (await Array.fromAsync(allStored(destinations))).map(({ id }) => id);
    const keys = createSecretReader(stack.outputs.DestinationKeysSecret, stack.aws, 0);
    const definitions = async () =>
      Promise.all(
        (await readStored(destinations, ids)).map(({ listing, sealed }) =>
          unseal(keys, { ...listing, operation: 'ask' }, sealed),
        ),
      );
    const before = await definitions();
    expect(before).not.toContain(undefined);
    const rotate = () => rotateDestinationKey(stack.stores, { settleMs: 0 });
    let nth = 0;
    for (let isStruck = true; isStruck; ) {
      isStruck = await struck(undefined, ++nth, fault, () => rotate().catch(() => undefined));
      expect(await definitions(), `call ${nth}`).toEqual(before);
      const { keyId } = await rotate();
      expect((await readStored(destinations, ids)).map(({ sealed }) => keyIdOf(sealed))).toEqual(ids.map(() => keyId));
    }
    process.stderr.write(`A rotation was faulted at ${nth - 1} calls\n`);
    expect(nth).toBeGreaterThan(10);
  });
});
