import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { handOff, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { REFUSAL } from '../support/refusal.ts';
import { isByTheClock } from '../support/sent.ts';
import { startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { check, evidenceOf, newLedger } from './checker.ts';
import { HANDLER, insist, postResult, SECRETS, shortVisibility, withInput } from './world.ts';

// Plays a scenario once for each AWS call that it makes, with a fault at that call.

/** Every request reads the keys, every sweep each shard, and a pump its items again and again: the first stands for all. */
const REPETITIVE =
  /GetSecretValue|^sweeper (Query|GetItem|BatchGetItem)|GetItem state$|^(api|forwarder|pump) \w+ config$|^(api|pump) Query held$|^pump \w+ roster$/;

/** Messages that happen to arrive together make these calls, which one file faults with batches that it builds. */
export const SHARED = /^(engine|forwarder|pump) (BatchGetItem|SendMessageBatch)$/;

const ROSTER_WRITES = Object.entries({
  notice: /SET #call=/,
  lease: /SET #holder=/,
  release: /REMOVE #holder/,
  promise: /SET #wakeAt=/,
  count: /^ADD/,
  drop: /^REMOVE/,
});
/** How often a play is tried whose call a race has spared, while no call of that kind has been faulted. */
const TRIES = 3;

/** The kind of item that a call is about, unless that is a run, a token or a block. */
function subjectOf({ input }) {
  if ((input.Key?.pk ?? input.Item?.pk ?? input.ExpressionAttributeValues?.[':pk'])?.S?.startsWith('camera#'))
    return ' camera';
  const key = input.Key ?? input.Item ?? Object.values(input.RequestItems ?? {})[0]?.Keys?.[0];
  if (key?.sk?.S === 'pump')
    return ` ${ROSTER_WRITES.find(([, pattern]) => pattern.test(input.UpdateExpression))?.[0] ?? 'roster'}`;
  if (/^(setback#|usage#|account#|tenants$)/.test(key?.pk?.S)) return ` ${/^[a-z]+/.exec(key.pk.S)[0]}`;
  if (/^(dest|share)#/.test(key?.pk?.S)) return ` ${/^(state#watch|[a-z]+)/.exec(key.sk.S)[0]}`;
  return input.ExpressionAttributeValues?.[':from']?.S?.startsWith('held#') ? ' held' : '';
}

/**
 * A stack for one file of scenarios, which runs `configOf(url)`. `respond` answers for the customer's endpoint, and
 * what it does not refuse with a 5xx counts as delivered.
 */
export function useInjection(configOf, respond, pace = {}) {
  const siteOf = (call) =>
    rig.stack.functionOf(call) &&
    !isByTheClock(call) &&
    `${rig.stack.functionOf(call)} ${call.operation}${subjectOf(call)}`;
  const request = (method, path, body?) => insist(() => rig.stack.request(method, path, { body }));
  const stored = (runId) => rig.stack.stores.runs.get({ runId, tenant: TENANT });
  const deliveriesOf = (runId) => rig.ledger.deliveries.filter(({ invocation }) => invocation.runId === runId);
  const restart = (name) =>
    rig.stack.live.functions.kill(rig.stack.live.deployment.functions.find((fn) => fn.name === name).id);
  const faulted = new Set();
  /** By scenario, the kinds of call that each of its rehearsals made. Any other came of a race. */
  const rehearsed = new Map();
  /** Those that its replays then never made. */
  const elusive = new Set();
  let plays = 0;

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
    await rig.beforePlay?.();
    rig.ledger = newLedger();
    const sites = [];
    let seen = 0;
    const remove = rig.stack.intercept((call) => {
      if (!siteOf(call)) return undefined;
      sites.push(siteOf(call));
      if (siteOf(call) === site && ++seen === nth) {
        faulted.add(site);
        plays++;
        return fault(call);
      }
      // Back-offs are cut short, which changes when a message comes back and nothing else.
      const longest = rig.longestWait;
      const isLong = call.operation === 'ChangeMessageVisibility' && call.input.VisibilityTimeout > longest;
      return isLong ? withInput(call, { VisibilityTimeout: longest }) : undefined;
    });
    try {
      await scenario(site);
      // A run that has ended may still owe its setback's listing, which the sweeper makes up for.
      const findings = () => check(rig.ledger, rig.stack.stores, rig.endings);
      await until(async () => (await findings()).hung.length === 0, 30_000).catch(() => undefined);
      expect(await findings()).toEqual({ lost: [], doubled: [], hung: [] });
    } catch (error) {
      error.message = `with the fault at ${site} #${nth}: ${error.message}`;
      throw error;
    } finally {
      remove();
    }
    return sites;
  }

  async function playEveryFault(scenario, fault, wanted) {
    const sites = await play(scenario);
    rehearsed.set(
      scenario,
      (rehearsed.get(scenario) ?? sites).filter((site) => sites.includes(site)),
    );
    for (const [site, calls] of Map.groupBy(
      sites.filter((site) => wanted.test(site)),
      (site) => site,
    )) {
      for (let tries = 0; tries === 0 || (tries < TRIES && !faulted.has(site)); tries++)
        await play(scenario, site, 1, fault);
      if (!faulted.has(site)) elusive.add(site);
      const count = REPETITIVE.test(site) ? 1 : Math.min(calls.length, site.startsWith('pump') ? 2 : calls.length);
      for (let nth = 2; nth <= count; nth++) await play(scenario, site, nth, fault);
    }
  }

  const rig = {
    ...{ stack: undefined, receiver: undefined, ledger: newLedger(), longestWait: 0, beforePlay: undefined },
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

    /**
     * Declares the last tests of a file. Every kind of call that matches `own`, and that a scenario makes when nothing
     * goes wrong, has had its faults. So have the `required` kinds, which may only follow another fault.
     * What the sweeper does during a scenario is up to the clock, so its calls count only where they are required.
     */
    testCoverage(own, leastPlays, required = []) {
      test('every kind of call that a scenario makes has had its faults', () => {
        const planned = [...rehearsed.values()]
          .flat()
          .filter((site) => own.test(site) && !SHARED.test(site) && !elusive.has(site) && !site.startsWith('sweeper'));
        expect([...planned, ...required].filter((site) => !faulted.has(site))).toEqual([]);
      });

      test('the faults did strike', () => {
        process.stderr.write(`Fault injection: ${plays} plays were faulted, at ${faulted.size} kinds of call\n`);
        expect(plays).toBeGreaterThan(leastPlays);
      });
    },
  };

  beforeAll(async () => {
    rig.receiver = await startReceiver(async (delivery, response) => {
      const status = await respond(delivery, response);
      if (!(status >= 500) && delivery.invocation.runId) rig.ledger.deliveries.push(delivery);
      return status;
    });
    const config = configOf(rig.receiver.url);
    // A pump that is killed is replaced only when its requests must have ended.
    for (const destination of Object.values(config.forwarder.integrations.test.destinations))
      destination.timeout = '2s';
    rig.stack = await startStack(config, {
      files: { 'inside.ts': HANDLER },
      env: SECRETS,
      // Secrets are not cached, so that reading them is among every scenario's calls.
      pace: { minuteMs: 150, repairAfterMs: 1000, secretMaxAgeMs: 0, ...pace },
    });
    rig.stack.local.cloud.endpoint.observe((call, status) => rig.ledger.evidence.push(...evidenceOf(call, status)));
    rig.stack.intercept((call) => shortVisibility(call, 3));
  });
  afterAll(() => Promise.all([rig.stack?.stop(), rig.receiver?.stop()]));
  return rig;
}
