import { expect, test } from 'vitest';
import { passGates } from '../../lib/engine/gates.ts';
import { ticketOf } from '../../lib/media/cameras.ts';
import { SAMPLE_RUN } from '../../lib/sdk/testing/sample-run.ts';
import { admit, atGate } from '../../lib/workflow/gates.ts';
import { settle } from '../../lib/workflow/transitions.ts';
import { load } from '../support/config.ts';

const definitions = { track: { stages: [{ operation: 'ask', sequential: true }] } };
const { config } = load({ workflows: { definitions }, services: { ask: { queue: 'ask' } } });
const rival = { now: Date.now(), nonce: 'rival' };

function waiting(runId) {
  const dispatch = { at: rival.now, round: 1, timeoutMs: 3_600_000, mode: 'internal' };
  const stage = atGate({ operation: 'ask', state: 'dispatched', dispatch }, { sequential: true }, SAMPLE_RUN);
  return { ...SAMPLE_RUN, runId, state: 'running', revision: 1, stages: [stage] };
}

const finished = (run) =>
  settle(admit(run, run.stages[0], {}, rival), { operation: 'ask' }, { state: 'resolved' }, rival);

/** Adds a clip to a line, where a rival finishes every other clip first. Returns those whose runs the engine read. */
async function clipsSeenOnJoining(ahead) {
  const own = waiting('own');
  const stored = new Map([...ahead, own].map((run) => [run.runId, run]));
  const line = ahead.map((run) => ticketOf(run, run.stages[0].turn));
  const seen = new Set();
  const runs = {
    async get({ runId }) {
      seen.add(runId);
      return stored.get(runId);
    },
    async commit(before, next) {
      if (before.runId === 'own') return next;
      stored.set(before.runId, finished(before));
    },
  };
  const cameras = {
    join: async (_camera, ticket) => line.push(ticket),
    holder: async () => line[0],
    leave: async () => line.shift(),
    passTurn: async () => line.length > 0,
    async *resolved() {},
  };
  const quiet = { log: { info() {} }, count() {}, queues: { send() {} } };
  await passGates({ ...quiet, config, runs, cameras, isEngine: true, eventTypes: [] }, own, 'own');
  return [...seen];
}

test('a clip that joins a moving line does not follow it', async () => {
  expect(await clipsSeenOnJoining(['a', 'b', 'c'].map(waiting))).toEqual(['a']);
});

test('a clip that joins a line passes over those that had ended', async () => {
  expect(await clipsSeenOnJoining([finished(waiting('a')), waiting('b'), waiting('c')])).toEqual(['a', 'b']);
});
