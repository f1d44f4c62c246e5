import { handOff } from '../support/client.ts';
import { until } from '../support/until.ts';
import { withDriver, withStack } from './apart.ts';
import { atRate, benchConfig, chain, inParallel, median, percentile, sideBySide } from './rig.ts';

const HANGING_RUNS = 1000;
const HANGING_PER_SECOND = 50;
const HEALTHY_PER_SECOND = 12;
/** For as long as the hanging runs take to arrive, and five seconds more. */
const HEALTHY_RUNS = HEALTHY_PER_SECOND * (HANGING_RUNS / HANGING_PER_SECOND + 5);
/** Fifteen runs then lie beyond each p99, so that one pause of the machine does not decide the row. */
const ROUNDS = 5;
const TENANTS = 20;
/** So that twenty tenants can take all of the operation, and the measurement still ends. */
const HANG_MS = 40_000;
/** What docs/isolation.md advises for hundreds of customers. */
const SIZED = { s0: { maxConcurrency: 200, maxConcurrencyPerDestination: 5 } };

const steadily = (send) => atRate(HANGING_RUNS, HANGING_PER_SECOND, send);
const atOnce = (send) => inParallel(HANGING_RUNS, 20, send);

/** `sharedIsolation`: a healthy tenant beside others on the same operation, from their first hanging run. */
export async function measureSharedIsolation() {
  const usual = await withNeighbours({}, async ({ alone, beside }) => ({
    ...(await sideBySide(ROUNDS, { alone, one: beside(), otherOperation: beside({ workflow: 'other' }) })),
    ...(await sideBySide(1, {
      oneArrived: beside({ arrive: atOnce, arrivedFirst: true }),
      oneAtOnce: beside({ arrive: atOnce }),
      twenty: beside({ tenants: TENANTS }),
    })),
  }));
  const sized = await withNeighbours(SIZED, ({ alone, beside }) =>
    sideBySide(1, { alone, twenty: beside({ tenants: TENANTS }) }),
  );
  const [shared, sharedSized] = [usual, sized].map(againstAlone);
  return { values: { sharedIsolation: shared.one.ratio }, details: { shared, sharedSized } };
}

/** Each variant's milliseconds, and its p99 over that of the same stack alone. */
function againstAlone(variants) {
  const p99 = (times) => percentile(times.flat(), 0.99);
  const spread = (times) => ({ p50: median(times.flat()), p99: p99(times), ratio: p99(times) / p99(variants.alone) });
  return Object.fromEntries(Object.entries(variants).map(([name, times]) => [name, spread(times)]));
}

/** Lends `use` a warm stack's two measurements, each of which gives the healthy tenant's latencies. */
function withNeighbours(services, use) {
  let gate = Promise.withResolvers();
  let delivered = 0;
  const hold = ({ tenant }) => {
    if (!tenant.organisationId.startsWith('stuck')) return undefined;
    delivered++;
    return gate.promise;
  };

  async function measure(driver, client) {
    const run = () => driver.run(client, 'one');
    const alone = async () =>
      (await atRate(HEALTHY_RUNS, HEALTHY_PER_SECOND, run)).map(({ latencies }) => latencies[0]);
    const beside =
      ({ tenants = 1, workflow = 'one', arrive = steadily, arrivedFirst = false } = {}) =>
      async () => {
        [gate, delivered] = [Promise.withResolvers(), 0];
        let sent = 0;
        const user = () => ({ organisationId: `stuck${sent++ % tenants}` });
        const arriving = arrive(() => client.enqueue(handOff({ device: { deviceKey: workflow }, user: user() })));
        // The engine takes hand-offs in order, so it has opened the others once this run is through.
        if (arrivedFirst) await arriving.then(run);
        const timer = setTimeout(gate.resolve, HANG_MS);
        const [latencies] = await Promise.all([alone(), arriving]);
        clearTimeout(timer);
        gate.resolve();
        await until(() => delivered >= HANGING_RUNS);
        await inParallel(20, 1, run);
        return latencies;
      };
    await inParallel(2000, 10, run);
    return use({ alone, beside });
  }

  return withDriver(
    (driver) => withStack({ ...sharedBy(driver.url), services }, (client) => measure(driver, client)),
    hold,
  );
}

/** Two operations, on each of which every neighbour has a binding. No delivery times out, so no breaker opens. */
function sharedBy(url) {
  const config = benchConfig(url, { one: chain(1), other: [{ operation: 'other' }] });
  const { integrations, bindings } = config.forwarder;
  const usual = [...bindings];
  for (let n = 0; n < TENANTS; n++) {
    const name = `stuck${n}`;
    integrations.test.destinations[name] = { url, timeout: '2m' };
    // A run ends once its endpoint answers. Left open, it would be repaired in the middle of a later round.
    const own = { destination: name, organisationId: name, completionMode: 'delivered' };
    bindings.push(...usual.map((binding) => ({ ...binding, ...own })));
  }
  return config;
}
