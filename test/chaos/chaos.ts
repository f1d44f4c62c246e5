// `npm run chaos`: many runs through a stack that is being sabotaged, held against the promises.

import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { clientFor, handOff, TENANT } from '../support/client.ts';
import { folderWith } from '../support/files.ts';
import { progressLine } from '../support/progress.ts';
import { seeded } from '../support/random.ts';
import { startReceiver } from '../support/receiver.ts';
import { forkStack } from '../support/stack-process.ts';
import { check, newLedger } from './checker.ts';
import { missingEvents } from './event-checks.ts';
import {
  HANDLER,
  insist,
  integrated,
  platformConfig,
  postResult,
  pull,
  respondWithResult,
  SECRETS,
  uploadKey,
} from './world.ts';

const MIX = [
  ...['single', 'single', 'single', 'chain', 'chain', 'inside', 'join', 'fallback', 'silent'],
  ...['own', 'own', 'limited', 'pulled', 'answered'],
];
const KILLS_AT = [0.25, 0.5, 0.75];
const IN_FLIGHT = 250;
/** A run that is still open this long after the last one ended counts as hung. */
const PATIENCE_MS = 120_000;

function count(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Use a whole number from 1.');
  return Number(text);
}

const { runs, seed, json } = new Command('npm run chaos --')
  .option('--runs <count>', 'how many runs', count, 10_000)
  .option('--seed <number>', 'fixes the runs and the sequence of faults; timing still varies', count, 1)
  .option('--json', 'print {runs, lost, doubled, hung}')
  .parse()
  .opts();

const progress = progressLine();
const ledger = newLedger();
const open = new Map();
const work = new Set();
const handled = new Set();
let client;
let finished = false;

/** Answers as an impatient worker would: sometimes twice, sometimes with rivals, sometimes giving up. */
async function answer({ runId, stage: { operation }, workflow }) {
  const random = seeded(seed, runId, operation);
  const output = ['small', 'small', 'small', 'large', 'blocks'][Math.floor(random() * 5)];
  const post = (stamp) =>
    postResult(client, ledger, { runId, operation, output, stamp: `${stamp} ${runId} ${operation}` });
  const manage = (path, body?) => insist(() => client.request('POST', `/workflows/runs/${runId}/${path}`, { body }));
  const racers = [post('a')];
  if (random() < 0.25) racers.push(post('a'), post('b'));
  if (workflow.name === 'fallback') racers.push(manage(`stages/${operation}/failure`, { reason: 'gave up' }));
  if (random() < 0.02) racers.push(manage('cancel'));
  await Promise.all(racers);
}

function startAnswering(invocation) {
  const answering = answer(invocation).finally(() => work.delete(answering));
  work.add(answering);
}

/** One claim in ten is dropped, as by a worker that dies. */
async function keepPulling() {
  for (const random = seeded(seed, 'pull'); !finished; ) {
    for (const invocation of await pull(client, ledger, { max: 5 })) if (random() >= 0.1) startAnswering(invocation);
  }
}

/** The tenant's own endpoint goes down, is paused and moves, over and over. */
const customer = { down: false, outages: 0, pauses: 0, moves: 0 };

async function keepMeddling() {
  const manage = (method, path, body?) => insist(() => client.request(method, `/destinations/own${path}`, { body }));
  while (!finished) {
    [customer.down, customer.outages] = [true, customer.outages + 1];
    await sleep(8000);
    customer.down = false;
    await sleep(4000);
    await manage('POST', '/pause');
    customer.pauses++;
    await manage('PATCH', '', { url: `${receiver.url}/${++customer.moves}`, maxConcurrency: 2 + (customer.moves % 9) });
    await sleep(7000);
    await manage('POST', '/resume');
    await sleep(8000);
  }
}

const sinkRandom = seeded(seed, 'events');

function receiveEvent(event) {
  if (sinkRandom() < 0.05) return 500;
  ledger.events.push(event);
  return 202;
}

const receiver = await startReceiver((delivery, response) => {
  const { invocation } = delivery;
  if (invocation.specversion) return receiveEvent(invocation);
  if (invocation.stage.operation === 'own' && customer.down) return 503;
  ledger.deliveries.push(delivery);
  if (invocation.stage.operation === 'answered') return respondWithResult(delivery, response);
  if (handled.has(invocation.executionId)) return 202;
  handled.add(invocation.executionId);
  if (invocation.callback && invocation.stage.operation !== 'silent') startAnswering(invocation);
  return seeded(seed, invocation.executionId)() < 0.05 ? 500 : 202;
});

async function handOffRun(index) {
  const random = seeded(seed, index);
  const workflow = MIX[Math.floor(random() * MIX.length)];
  const inputs = { pad: 'x'.repeat(random() < 0.1 ? 5000 : 500) };
  const isUpload = random() < 0.2;
  const key = isUpload ? uploadKey(workflow, `${seed}-${index}`) : `chaos/${seed}-${index}.mp4`;
  const body = handOff({ key, device: { deviceKey: workflow }, inputs });
  const send = () =>
    insist(async () => {
      if (isUpload) await client.stores.objects.put(client.outputs.MediaBucket, key, 'clip');
      else if (random() < 0.2) return client.request('POST', '/workflows/runs', { body });
      else await client.enqueue(body);
      return { status: 200 };
    });
  await Promise.all(random() < 0.05 ? [send(), send()] : [send()]);
  const address = { runId: automaticRunId(body.key, TENANT.organisationId, workflowIdOf(workflow)), tenant: TENANT };
  ledger.opened.push(address);
  open.set(address.runId, address);
}

/** Forgets the runs that have nothing left to do, and returns how many there were. */
async function reap() {
  const found = await Promise.all(
    [...open.values()].map((address) => client.stores.runs.get(address).catch(() => undefined)),
  );
  const events = Map.groupBy(ledger.events, ({ subject }) => subject);
  const done = found
    .filter((run) => run?.endedAt && run.stages.every((stage) => !stage.endedAt || stage.routed))
    .filter((run) => !run.events && missingEvents(run, events.get(run.runId) ?? []).length === 0);
  for (const { runId } of done) open.delete(runId);
  return done.length;
}

const folder = folderWith({
  'stagewire.yaml': integrated(platformConfig(receiver.url, { heartbeatTimeout: '5s' }), receiver.url),
  'inside.ts': HANDLER,
  journal: '',
});
const options = {
  ...{
    configFile: folder.file('stagewire.yaml'),
    dataDir: folder.file('data'),
    env: SECRETS,
    pace: { secretMaxAgeMs: 10_000 },
  },
  ...{ plugin: import.meta.resolve('./mischief.ts'), seed, journal: folder.file('journal') },
};
const started = Date.now();
let stack = await forkStack({ ...options, life: 0 });
try {
  client = await clientFor(stack.outputs, stack.endpoint);
  await insist(() => client.request('PUT', '/destinations/own', { body: { provider: 'webhook', url: receiver.url } }));
  for (const routine of [keepPulling, keepMeddling]) void routine();
  const { endpoint } = stack;
  const port = Number(new URL(stack.outputs.ApiUrl).port);
  let [sent, kills, lastEndedAt] = [0, 0, Date.now()];
  while (
    (sent < runs || open.size > 0 || work.size > 0 || kills < KILLS_AT.length) &&
    Date.now() - lastEndedAt < PATIENCE_MS
  ) {
    const nextKill = Math.ceil(runs * (KILLS_AT[kills] ?? 1));
    const batch = Math.max(0, Math.min(IN_FLIGHT - open.size, nextKill - sent));
    await Promise.all(Array.from({ length: batch }, () => handOffRun(sent++)));
    if (kills < KILLS_AT.length && sent >= nextKill) {
      progress.say(`SIGKILL ${++kills} of ${KILLS_AT.length}, with ${open.size} runs in flight`);
      await stack.kill();
      stack = await forkStack({ ...options, port, life: kills });
      if (stack.endpoint !== endpoint) throw new Error("another program took the emulators' port; run it again");
    }
    await sleep(1000);
    if ((await reap()) > 0) lastEndedAt = Date.now();
    progress.show(`${sent - open.size} of ${runs} runs ended`);
  }

  finished = true;
  progress.say('Checking…');
  const journal = readFileSync(options.journal, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  const { fault = [], duplicate = [], reorder = [], ...evidence } = Object.groupBy(journal, ([kind]) => kind);
  ledger.evidence = Object.values(evidence).flat();
  const { lost, doubled, hung } = await check(ledger, client.stores);
  for (const sentence of [...lost, ...doubled, ...hung].slice(0, 50)) progress.say(sentence);
  progress.say(
    `Seed ${seed}, ${Math.round((Date.now() - started) / 1000)} s: ${fault.length} calls failed, ${duplicate.length} messages duplicated, ` +
      `${reorder.length} reordered, ${kills} SIGKILLs, ${ledger.answers.length} results posted, ${ledger.events.length} events received, ` +
      `${customer.outages} outages, ${customer.pauses} pauses, ${customer.moves} changes of a destination.`,
  );
  const totals = { runs: ledger.opened.length, lost: lost.length, doubled: doubled.length, hung: hung.length };
  console.log(
    json
      ? JSON.stringify(totals)
      : `${totals.runs} runs: ${totals.lost} lost, ${totals.doubled} doubled, ${totals.hung} hung`,
  );
  process.exitCode = totals.lost + totals.doubled + totals.hung > 0 || sent < runs || kills < KILLS_AT.length ? 1 : 0;
} finally {
  await Promise.all([stack.kill(), receiver.stop()]);
}
if (process.exitCode) progress.say(`The stack's data and the journal of faults are kept in ${folder.path}`);
else folder.remove();
// A worker of a hung run would go on insisting.
process.exit();
