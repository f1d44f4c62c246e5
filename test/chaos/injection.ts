import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { handOff, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { REFUSAL } from '../support/refusal.ts';
import { startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { check, evidenceOf, newLedger } from './checker.ts';
import { HANDLER, insist, postResult, SECRETS, shortVisibility, withInput } from './world.ts';

// Plays a scenario once for each AWS call that it makes, with a fault at that call.

/** Every request reads the keys and every sweep reads each shard in the same way, so the first stands for all. */
const REPETITIVE =
  /GetSecretValue|^sweeper (Query|GetItem)|GetItem state$|^(api|forwarder) \w+ config$|^api Query held$/;

/** Messages that happen to arrive together make these calls, which one file faults with batches that it builds. */
export const SHARED = /^(engine|forwarder) (BatchGetItem|SendMessageBatch)$/;

/** The kind of item that a call is about, unless that is a run, a token or a block. */
function subjectOf({ input }) {
  const key = input.Key ?? input.Item ?? Object.values(input.RequestItems ?? {})[0]?.Keys?.[0];
  if (key?.pk?.S.startsWith('dest#')) return ` ${/^(state#rate|state#project|[a-z]+)/.exec(key.sk.S)[0]}`;
  return input.ExpressionAttributeValues?.[':from']?.S?.startsWith('held#') ? ' held' : '';
}

/**
 * A stack for one file of scenarios, which runs `configOf(url)`. `respond` answers for the customer's endpoint, and
 * what it does not refuse with a 5xx counts as delivered.
 */
export function useInjection(configOf, respond) {
  const siteOf = (call) =>
    rig.stack.functionOf(call) && `${rig.stack.functionOf(call)} ${call.operation}${subjectOf(call)}`;
  const request = (method, path, body?) => insist(() => rig.stack.request(method, path, { body }));
  const stored = (runId) => rig.stack.stores.runs.get({ runId, tenant: TENANT });
  const deliveriesOf = (runId) => rig.ledger.deliveries.filter(({ invocation }) => invocation.runId === runId);
  const restart = (name) =>
    rig.stack.live.functions.kill(rig.stack.live.deployment.functions.find((fn) => fn.name === name).id);
  const faulted = new Set();
  const plays = { planned: 0, faulted: 0 };

  const FAULTS = {
    fails: () => REFUSAL,
    'loses its answer': () => ({ loseAnswer() {} }),
    // The SDK repeats a call whose answer is lost, which hides that from the function unless the repeat fails.
    'loses its answer, and its repeat fails'(call) {
      const remove = rig.stack.intercept((repeat) => {
        if (repeat.caller !== call.caller || repeat.operation !== call.operation || !repeat.body.equals(call.body))
          return undefined;
        remove();
        return REFUSAL;
      });
      return { loseAnswer() {} };
    },
    'is the last before its function dies': (call) => ({
      loseAnswer: () => rig.stack.live.functions.kill(call.caller),
    }),
  };

  async function open(workflow, { through = 'queue', ...overrides } = {}) {
    const body = handOff({ device: { deviceKey: workflow }, ...overrides });
    await (through === 'api' ? request('POST', '/workflows/runs', body) : rig.stack.enqueue(body));
    const runId = automaticRunId(body.key, TENANT.organisationId, workflowIdOf(workflow));
    rig.ledger.opened.push({ runId, tenant: TENANT });
    return runId;
  }

  /** Plays a scenario, with `fault` at the nth call of one site. Returns the sites of all its calls. */
  async function play(scenario, site?, nth?, fault?) {
    rig.ledger = newLedger();
    const sites = [];
    let seen = 0;
    if (fault) plays.planned++;
    const remove = rig.stack.intercept((call) => {
      if (!siteOf(call)) return undefined;
      sites.push(siteOf(call));
      if (siteOf(call) === site && ++seen === nth) {
        faulted.add(site);
        plays.faulted++;
        return fault(call);
      }
      // Back-offs are cut short, which changes when a message comes back and nothing else.
      const longest = rig.longestWait;
      const isLong = call.operation === 'ChangeMessageVisibility' && call.input.VisibilityTimeout > longest;
      return isLong ? withInput(call, { VisibilityTimeout: longest }) : undefined;
    });
    try {
      await scenario();
      expect(await check(rig.ledger, rig.stack.stores)).toEqual({ lost: [], doubled: [], hung: [] });
    } catch (error) {
      error.message = `with the fault at ${site} #${nth}: ${error.message}`;
      throw error;
    } finally {
      remove();
    }
    return sites;
  }

  async function playEveryFault(scenario, fault, wanted) {
    const sites = (await play(scenario)).filter((site) => wanted.test(site));
    for (const [site, calls] of Map.groupBy(sites, (site) => site)) {
      for (let nth = 1; nth <= (REPETITIVE.test(site) ? 1 : calls.length); nth++)
        await play(scenario, site, nth, fault);
    }
  }

  const rig = {
    ...{ stack: undefined, receiver: undefined, ledger: newLedger(), longestWait: 0 },
    ...{ FAULTS, faulted, siteOf, request, stored, deliveriesOf, restart, open, playEveryFault },
    ended: (runId) => until(async () => (await stored(runId))?.endedAt, 30_000),
    answer: (runId, stamp, output?, operation = 'ask') =>
      postResult(rig.stack, rig.ledger, { runId, operation, stamp, output }),

    async opened(workflow, options?) {
      const runId = await open(workflow, options);
      await until(() => deliveriesOf(runId).length > 0, 30_000);
      return runId;
    },

    /** Declares a test for each scenario and each fault. `wanted` gives the sites that are a scenario's own. */
    testEveryFault(scenarios, wanted) {
      describe.each(Object.entries(FAULTS))('when any one call %s, the promises hold', (_fault, fault) => {
        test.each(Object.entries(scenarios))(
          '%s',
          (name, scenario) => playEveryFault(scenario, fault, wanted(name)),
          600_000,
        );
      });
    },

    /** Declares the last tests of a file: no kind of call that matches `own` went without faults, and those struck. */
    testCoverage(own, leastPlays) {
      test('every kind of call that a function made has had its faults', () => {
        const sites = [...new Set(rig.stack.calls.map(siteOf))];
        expect(sites.filter((site) => site && own.test(site) && !SHARED.test(site) && !faulted.has(site))).toEqual([]);
      });

      test('the planned faults did strike', () => {
        process.stderr.write(
          `Fault injection: ${plays.faulted} of ${plays.planned} plays were faulted, at ${faulted.size} kinds of call\n`,
        );
        // A race can spare a replay one of the calls that its rehearsal made.
        expect(plays.planned).toBeGreaterThan(leastPlays);
        expect(plays.faulted / plays.planned).toBeGreaterThan(0.9);
      });
    },
  };

  beforeAll(async () => {
    rig.receiver = await startReceiver(async (delivery, response) => {
      const status = await respond(delivery, response);
      if (!(status >= 500) && delivery.invocation.runId) rig.ledger.deliveries.push(delivery);
      return status;
    });
    rig.stack = await startStack(configOf(rig.receiver.url), {
      files: { 'inside.ts': HANDLER },
      env: SECRETS,
      // Secrets are not cached, so that reading them is among every scenario's calls.
      pace: { minuteMs: 150, repairAfterMs: 1000, secretMaxAgeMs: 0 },
    });
    rig.stack.local.cloud.endpoint.observe((call, status) => rig.ledger.evidence.push(...evidenceOf(call, status)));
    rig.stack.intercept((call) => shortVisibility(call, 3));
  });
  afterAll(() => Promise.all([rig.stack?.stop(), rig.receiver?.stop()]));
  return rig;
}
