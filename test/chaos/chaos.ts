// `npm run chaos`: many runs through a stack that is being sabotaged, held against the promises.

import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import { dayOf } from '../../lib/contract/days.ts';
import { countDay } from '../../lib/tenants/count-usage.ts';
import { clientFor, handOff, TENANT } from '../support/client.ts';
import { folderWith } from '../support/files.ts';
import { progressLine } from '../support/progress.ts';
import { seeded } from '../support/random.ts';
import { startReceiver } from '../support/receiver.ts';
import { forkStack } from '../support/stack-process.ts';
import { check, newLedger } from './checker.ts';
import { missingEvents } from './event-checks.ts';
import { FEATURE_ENDINGS, FEATURE_MIX, PICTURE_HANDLER, startFeatures, withFeatures } from './features.ts';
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
  ...['own', 'own', 'limited', 'pulled', 'answered', ...FEATURE_MIX],
];
const KILLS_AT = [0.25, 0.5, 0.75];
const IN_FLIGHT = 250;
/** It brings AWS's repair to ten seconds, as on the quick stack. */
const SPEED = 12;
/** A run that is still open this long after the last one ended counts as hung. */
const PATIENCE_MS = 120_000;

function count(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Use a whole number from 1.');
  return Number(text);
}

const { runs, seed, json, likeAws } = new Command('npm run chaos --')
  .option('--runs <count>', 'how many runs', count, 10_000)
  .option('--seed <number>', 'fixes the runs and the sequence of faults; timing still varies', count, 1)
  .option('--like-aws', `with AWS's instances, scaling and index lag, and its waits divided by ${SPEED}`)
  .option('--json', 'print {runs, lost, doubled, hung}')
  .parse()
  .opts();

const progress = progressLine();
const ledger = newLedger();
const open = new Map();
const work = new Set();
const handled = new Set();
let client;
let features;
let finished = false;

/** Answers as an impatient worker would: sometimes twice, sometimes with rivals, sometimes giving up. */
async function answer({ runId, stage: { operation }, workflow }, dispatchId?) {
  const random = seeded(seed, runId, operation);
  const output = ['small', 'small', 'small', 'large', 'blocks'][Math.floor(random() * 5)];
  const post = (stamp) =>
    postResult(client, ledger, { runId, operation, output, stamp: `${stamp} ${runId} ${operation}` });
  const manage = (path, body?) => insist(() => client.request('POST', `/workflows/runs/${runId}/${path}`, { body }));
  const racers = [post('a')];
  if (random() < 0.1) racers.push(manage(`stages/${operation}/heartbeat`, { dispatchId, progress: 0.5 }));
  if (random() < 0.25) racers.push(post('a'), post('b'));
  if (workflow.name === 'fallback') racers.push(manage(`stages/${operation}/failure`, { reason: 'gave up' }));
  if (random() < 0.02) racers.push(manage('cancel'));
  await Promise.all(racers);
}

function startAnswering(invocation, dispatchId?) {
  const answering = answer(invocation, dispatchId).finally(() => work.delete(answering));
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
  if (invocation.callback && invocation.stage.operation !== 'silent')
    startAnswering(invocation, delivery.headers['stagewire-dispatch-id']);
  return seeded(seed, invocation.executionId)() < 0.05 ? 500 : 202;
});

function opened(runId) {
  const address = { runId, tenant: TENANT };
  ledger.opened.push(address);
  open.set(runId, address);
}

async function handOffRun(index) {
  const random = seeded(seed, index);
  const drawn = MIX[Math.floor(random() * MIX.length)];
  const replayed = drawn === 'trial' && (await features.replay());
  if (replayed) return opened(replayed);
  const workflow = drawn === 'trial' ? 'single' : drawn;
  const inputs = { pad: 'x'.repeat(random() < 0.1 ? 5000 : 500) };
  const isUpload = random() < 0.2 && workflow !== 'cameras';
  const key = isUpload ? uploadKey(workflow, `${seed}-${index}`) : `chaos/${seed}-${index}.mp4`;
  const body = handOff({ key, inputs, ...features.handOffFor(workflow, random) });
  const send = () =>
    insist(async () => {
      if (isUpload) await client.stores.objects.put(client.outputs.MediaBucket, key, 'clip');
      else if (random() < 0.2) return client.request('POST', '/workflows/runs', { body });
      else await client.enqueue(body);
      return { status: 200 };
    });
  await Promise.all(random() < 0.05 ? [send(), send()] : [send()]);
  opened(features.runIdOf(key, workflow));
}

/** Forgets the runs that have nothing left to do, and returns how many there were. */
async function reap() {
  const found = await client.stores.runs.getAll([...open.values()]).catch(() => []);
  const events = Map.groupBy(ledger.events, ({ subject }) => subject);
  const done = found
    .filter((run) => run?.endedAt && run.stages.every((stage) => !stage.endedAt || stage.routed))
    .filter((run) => !run.events && missingEvents(run, events.get(run.runId) ?? []).length === 0);
  for (const { runId } of done) open.delete(runId);
  features.ended(done);
  return done.length;
}

const folder = folderWith({
  'stagewire.yaml': withFeatures(
    integrated(platformConfig(receiver.url, { heartbeatTimeout: '5s' }), receiver.url),
    receiver.url,
  ),
  'picture.ts': PICTURE_HANDLER,
  'inside.ts': HANDLER,
  journal: '',
});
const options = {
  ...{
    configFile: folder.file('stagewire.yaml'),
    dataDir: folder.file('data'),
    env: SECRETS,
    ...(likeAws ? { likeAws: { speed: SPEED } } : { pace: { secretMaxAgeMs: 10_000 } }),
  },
  ...{ plugin: import.meta.resolve('./mischief.ts'), seed, journal: folder.file('journal') },
};
const started = Date.now();
let stack = await forkStack({ ...options, life: 0 });
try {
  client = await clientFor(stack.outputs, stack.endpoint);
  await insist(() => client.request('PUT', '/destinations/own', { body: { provider: 'webhook', url: receiver.url } }));
  features = await startFeatures(client, ledger, { url: receiver.url, isFinished: () => finished, startAnswering });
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
  await features.stopped();
  const journal = readFileSync(options.journal, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  const { fault = [], duplicate = [], reorder = [], ...evidence } = Object.groupBy(journal, ([kind]) => kind);
  ledger.evidence = Object.values(evidence).flat();
  const { lost, doubled, hung } = await check(ledger, client.stores, FEATURE_ENDINGS);
  await features.check({ lost, doubled, hung });
  const { erased, replayed, rotations } = features.counts;
  const months = new Set([started, Date.now()].map((time) => dayOf(time).slice(0, 7)));
  const pages = await Promise.all([...months].map((month) => client.stores.usage.list(month, {}, { limit: 100 })));
  const days = pages.flatMap((page) => page.days);
  const counts = await Promise.all(days.map((day) => countDay(client.stores, day, () => true)));
  const uncounted = ledger.opened.length + erased - counts.reduce((sum, { tally }) => sum + tally.runs, 0);
  if (uncounted !== 0) (uncounted > 0 ? lost : doubled).push(`usage is off by ${Math.abs(uncounted)} runs`);
  for (const sentence of [...lost, ...doubled, ...hung].slice(0, 50)) progress.say(sentence);
  progress.say(
    `Seed ${seed}, ${Math.round((Date.now() - started) / 1000)} s: ${fault.length} calls failed, ${duplicate.length} messages duplicated, ` +
      `${reorder.length} reordered, ${kills} SIGKILLs, ${ledger.answers.length} results posted, ${ledger.events.length} events received, ` +
      `${customer.outages} outages, ${customer.pauses} pauses, ${customer.moves} changes of a destination, ` +
      `${replayed} replays, ${erased} erasures, ${rotations} rotations of a key.`,
  );
  const totals = { runs: ledger.opened.length + erased, lost: lost.length, doubled: doubled.length, hung: hung.length };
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
