import { handOff } from '../support/client.ts';
import { until } from '../support/until.ts';
import { withDriver, withStack } from './apart.ts';
import { atRate, benchConfig, chain, inParallel, median, percentile, sideBySide } from './rig.ts';

const HANGING_RUNS = 1000;
const HANGING_PER_SECOND = 50;
const HEALTHY_PER_SECOND = 12;
/** For as long as the hanging runs take to arrive, and five seconds more. */
const HEALTHY_RUNS = HEALTHY_PER_SECOND * (HANGING_RUNS / HANGING_PER_SECOND + 5);
const TENANTS = 20;
/** So that twenty tenants can take all of the operation, and the measurement still ends. */
const HANG_MS = 40_000;

/** `sharedIsolation`: a healthy tenant beside others on the same operation, from their first hanging run. */
export function measureSharedIsolation() {
  let gate = Promise.withResolvers();
  let arrived = 0;
  const hold = ({ tenant }) => {
    if (!tenant.organisationId.startsWith('stuck')) return undefined;
    arrived++;
    return gate.promise;
  };
  return withDriver((driver) => {
    const config = benchConfig(driver.url, { one: chain(1) });
    const { integrations, bindings } = config.forwarder;
    // No delivery times out, so no breaker opens.
    for (let n = 0; n < TENANTS; n++) {
      integrations.test.destinations[`stuck${n}`] = { url: driver.url, timeout: '2m' };
      bindings.push({ ...bindings[0], destination: `stuck${n}`, organisationId: `stuck${n}` });
    }
    return withStack(config, (client) => measure(driver, client));
  }, hold);

  async function measure(driver, client) {
    const healthy = async () =>
      (await atRate(HEALTHY_RUNS, HEALTHY_PER_SECOND, () => driver.run(client, 'one'))).map(
        ({ latencies }) => latencies[0],
      );
    const steadily = (send) => atRate(HANGING_RUNS, HANGING_PER_SECOND, send);
    const atOnce = (send) => inParallel(HANGING_RUNS, 20, send);
    const beside = (tenants, arrive) => async () => {
      [gate, arrived] = [Promise.withResolvers(), 0];
      const timer = setTimeout(gate.resolve, HANG_MS);
      let sent = 0;
      const user = () => ({ organisationId: `stuck${sent++ % tenants}` });
      const send = () => client.enqueue(handOff({ device: { deviceKey: 'one' }, user: user() }));
      const [latencies] = await Promise.all([healthy(), arrive(send)]);
      clearTimeout(timer);
      gate.resolve();
      await until(() => arrived >= HANGING_RUNS);
      await inParallel(20, 1, () => driver.run(client, 'one'));
      return latencies;
    };
    await inParallel(2000, 10, () => driver.run(client, 'one'));
    const rounds = {
      ...(await sideBySide(2, { alone: healthy, one: beside(1, steadily) })),
      ...(await sideBySide(1, { oneAtOnce: beside(1, atOnce), twenty: beside(TENANTS, steadily) })),
    };
    const spreads = Object.fromEntries(
      Object.entries(rounds).map(([name, times]) => [
        name,
        { p50: median(times.flat()), p99: percentile(times.flat(), 0.99) },
      ]),
    );
    const ratio = (name) => spreads[name].p99 / spreads.alone.p99;
    return {
      values: { sharedIsolation: ratio('one') },
      details: { sharedMs: spreads, sharedRatios: { oneAtOnce: ratio('oneAtOnce'), twenty: ratio('twenty') } },
    };
  }
}
