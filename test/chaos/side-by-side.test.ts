import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { UPDATE_ORDER } from '../../lib/cdk/service-stack.ts';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { synthesize } from '../../lib/local/synth.ts';
import { handOff, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { checkOut, RELEASES } from '../support/release.ts';
import { startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { check, evidenceOf, newLedger } from './checker.ts';
import { HANDLER, OUTPUTS, postResult, SECRETS, worldConfig } from './world.ts';

// A deploy replaces the functions one by one. Here a release's real bundles run beside today's, at every step of that.

const WORKFLOWS = ['single', 'chain', 'inside', 'join', 'fallback', 'silent'];
const functionsIn = ({ templates }) =>
  templates.flatMap(({ Resources }) => Object.values(Resources)).filter(({ Type }) => Type === 'AWS::Lambda::Function');

/** A second customer on `ask` makes today's functions use lanes and the backlog. */
function sharedWorld(url) {
  const config = worldConfig(url);
  const { integrations, bindings } = config.forwarder;
  integrations.test.destinations.neighbour = { url };
  for (const binding of bindings) Object.assign(binding, { maxRetries: 100, retryDelays: ['1s', '1s', '5s'] });
  bindings.push({ ...bindings[0], destination: 'neighbour', organisationId: 'neighbour' });
  return config;
}

async function assemblyOf(release, config) {
  release.write('world/inside.ts', HANDLER);
  const files = [release.write('world/stagewire.yaml', config)];
  const [{ loadConfig }, old] = await Promise.all(
    ['config/load', 'local/synth'].map((file) => import(`${release.path}/lib/${file}.ts`)),
  );
  return old.synthesize(loadConfig({ files, target: 'local', env: SECRETS }).config, release.file('world/out'));
}

/** Today's templates, with the release's code in each function that is not in `updated`. */
const mixing = (released, updated) => async (config, outdir) => {
  const assembly = await synthesize(config, outdir);
  for (const { Properties } of functionsIn(assembly)) {
    if (updated.has(Properties.Description.replace('Stagewire ', ''))) continue;
    const { Code } =
      functionsIn(released).find((old) => old.Properties.Description === Properties.Description)?.Properties ?? {};
    // The release had no such function, so today's is created first.
    if (!Code) continue;
    const asset = `asset.${Code.S3Key.replace('.zip', '')}`;
    cpSync(join(released.directory, asset), join(assembly.directory, asset), { recursive: true });
    Properties.Code = Code;
  }
  return assembly;
};

const hasBackedOff = ({ attempts }) => String(attempts[0]).includes('"retrying"');

const REPLACED = UPDATE_ORDER.filter((name) => name !== 'pump');
const ORDERS = { first: ['stage inside', ...REPLACED], last: [...REPLACED, 'stage inside'] };
const CASES = Object.keys(RELEASES).flatMap((version) => Object.keys(ORDERS).map((order) => [version, order]));

test.each(CASES)(
  'work in flight survives the upgrade from %s, with handlers updated %s',
  { timeout: 900_000 },
  async (version, order) => {
    using release = checkOut(RELEASES[version]);
    const ledger = newLedger();
    const refusing = new Set();
    const receiver = await startReceiver((delivery) => {
      if (refusing.has(delivery.invocation.runId)) return 503;
      ledger.deliveries.push(delivery);
      return 202;
    });
    const config = sharedWorld(receiver.url);
    const updated = new Set();
    const stack = await startStack(config, {
      files: { 'inside.ts': HANDLER },
      env: SECRETS,
      pace: { minuteMs: 250, repairAfterMs: 2000 },
      synthesize: mixing(await assemblyOf(release, config), updated),
    });
    onTestFinished(() => Promise.all([stack.stop(), receiver.stop()]));
    stack.local.cloud.endpoint.observe((call, status) => ledger.evidence.push(...evidenceOf(call, status)));
    const stored = ({ runId }) => stack.stores.runs.get({ runId, tenant: TENANT });

    // A release's forwarder backs off within a lane, which holds up the messages behind it until it is replaced.
    const backsOffInLanes = () => updated.has('engine') && !updated.has('forwarder');

    /** Opens a run of each workflow, and waits for its first attempt, unless another's back-off may be in the way. */
    const openAll = (refused) =>
      Promise.all(
        WORKFLOWS.map(async (workflow, index) => {
          const body = handOff({ device: { deviceKey: workflow } });
          const runId = automaticRunId(body.key, TENANT.organisationId, workflowIdOf(workflow));
          if (refused) refusing.add(runId);
          await (index % 2 ? stack.enqueue(body) : stack.request('POST', '/workflows/runs', { body }));
          ledger.opened.push({ runId, tenant: TENANT });
          const needsAttempt = workflow !== 'silent' && !(refused && backsOffInLanes());
          await until(async () => {
            const run = await stored({ runId });
            return needsAttempt ? run?.attempts[0] : run;
          });
          return { runId, workflow };
        }),
      );

    let answered = 0;
    async function finish({ runId, workflow }) {
      refusing.delete(runId);
      for (const operation of { join: ['ask', 'other'], silent: [] }[workflow] ?? ['ask']) {
        await until(() =>
          ledger.deliveries.some(
            ({ invocation }) => invocation.runId === runId && invocation.stage.operation === operation,
          ),
        );
        const output = Object.keys(OUTPUTS)[answered++ % 3];
        expect(await postResult(stack, ledger, { runId, operation, stamp: `for ${runId}`, output })).toBe(202);
      }
      expect((await stack.ended(runId)).state).toBe('completed');
    }

    // At each step some runs go the whole way, some wait for the next step, and some for the last.
    const forLast = [];
    for (const name of ORDERS[order]) {
      const [whole, awaitingResult] = await Promise.all([false, false].map(openAll));
      await Promise.all(whole.map(finish));
      const [backingOff, early] = await Promise.all([true, true].map(openAll));
      await until(async () => (await Promise.all([...backingOff, ...early].map(stored))).some(hasBackedOff));
      if (!backsOffInLanes() || name === 'forwarder') forLast.push(...early.splice(0, 2));
      updated.add(name);
      await stack.deploy(config);
      await Promise.all([...awaitingResult, ...backingOff, ...early].map(finish));
    }
    await Promise.all(forLast.map(finish));

    expect(await check(ledger, stack.stores)).toEqual({ lost: [], doubled: [], hung: [] });
    // With waits this short, a cold pump can miss its lease's margin. It then sends the delivery a second later.
    const errors = stack.logs.filter((line) => line.includes('"level":"ERROR"') && !line.includes('ready too late'));
    expect(errors).toEqual([]);
    // Both versions did deliver.
    const versions = ledger.deliveries.map(({ headers }) => 'stagewire-origin' in headers);
    expect(new Set(versions)).toEqual(new Set([false, true]));
  },
);
