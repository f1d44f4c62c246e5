import { TENANT } from '../support/client.ts';
import { until } from '../support/until.ts';
import { startMeter } from './meter.ts';
import { measureOtherCosts } from './other-costs.ts';
import { benchConfig, chain, startDriver } from './rig.ts';

const LONG_CHAIN = 5;

/** `calls`, `callsPerStage`, the costs and `writeUnits`, from runs taken one at a time through warm functions. */
export async function measureEconomy() {
  const driver = await startDriver();
  const meter = await startMeter(benchConfig(driver.url, { one: chain(1), long: chain(LONG_CHAIN) }));
  const { stack, finished } = meter;

  const run =
    (workflow, options = {}) =>
    async () => {
      // A real worker takes longer than the forwarder needs to record its attempt.
      const beforeResult = (_runId, n) => until(() => finished('forwarder') > n);
      const { runId } = await driver.run(stack, workflow, { ...options, beforeResult });
      await until(async () => (await stack.stores.runs.get({ runId, tenant: TENANT })).endedAt);
    };

  try {
    const usual = await meter.price(run('one'));
    const long = await meter.measure(run('long', { stages: LONG_CHAIN }));
    const large = await meter.price(run('one', { inputBytes: 200 * 1024 }), { warmUp: 2, samples: 3 });
    const { inResponse, slowWorker, pulled, ...others } = await measureOtherCosts(usual.cost);
    return {
      values: {
        calls: usual.calls,
        callsPerStage: (long.calls.length - usual.calls) / (LONG_CHAIN - 1),
        cost: usual.cost,
        costInResponse: inResponse,
        costSlowWorker: slowWorker,
        costPulled: pulled,
        writeUnits: large.written / usual.written,
      },
      details: {
        dollarsPerMillion: usual.parts,
        upkeepCalls: usual.upkeep,
        writeUnits: { '1 KB': usual.written, '200 KB': large.written },
        with200KbInput: { calls: large.calls, cost: large.cost },
        ...others,
      },
    };
  } finally {
    await Promise.all([stack.stop(), driver.stop()]);
  }
}
