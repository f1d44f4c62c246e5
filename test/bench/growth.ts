import { randomUUID } from 'node:crypto';
import { handOff } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { selfService } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { withDriver, withStack } from './apart.ts';
import { benchConfig, chain, documentOf, inParallel, median, sideBySide, timed } from './rig.ts';

/** `growth`: how much longer each piece of work takes at ten times its size. */
export async function measureGrowth() {
  const growth = { ...(await ofRuns()), ...(await ofTenants()) };
  return { values: { growth: Math.max(...Object.values(growth)) }, details: { growth } };
}

async function ratio(rounds, usual, tenfold, warmUp = 3) {
  await sideBySide(warmUp, { usual, tenfold });
  const times = await sideBySide(rounds, { usual, tenfold });
  return median(times.tenfold) / median(times.usual);
}

const ofRuns = () =>
  withDriver((driver) => {
    const withBindings = (count, workflows) => {
      const config = benchConfig(driver.url, workflows, { s1: { fields: { results: { path: 'results' } } } });
      const { bindings } = config.forwarder;
      while (bindings.length < count) bindings.push({ ...bindings[0], organisationId: `customer-${bindings.length}` });
      return config;
    };
    const workflows = { two: chain(2), four: chain(4), forty: chain(40) };
    const time = (client, workflow, options) => () => timed(() => driver.run(client, workflow, options));
    return withStack(withBindings(50, workflows), (few) =>
      withStack(withBindings(500, workflows), async (many) => {
        const sized = (bytes) => time(few, 'two', { stages: 2, result: documentOf(bytes) });
        return {
          bindings: await ratio(41, time(few, 'two', { stages: 2 }), time(many, 'two', { stages: 2 })),
          resultSize: await ratio(9, sized(100_000), sized(1_000_000)),
          stages: await ratio(31, time(few, 'four', { stages: 4 }), time(few, 'forty', { stages: 40 })),
        };
      }),
    );
  });

async function ofTenants() {
  let awaited = { left: 0, resolve() {} };
  const receiver = await startReceiver(() => {
    receiver.requests.length = 0;
    if (--awaited.left === 0) awaited.resolve();
  });
  /** The time from `start` until the endpoint has had so many deliveries. */
  const untilDelivered = (left, start) =>
    timed(() => {
      awaited = { left, ...Promise.withResolvers() };
      return Promise.all([start(), awaited.promise]);
    });
  const on = (key, stage = {}) => ({ triggers: [{ devices: [{ key }] }], stages: [{ operation: 's0', ...stage }] });
  const config = {
    workflows: {
      definitions: { plain: on('plain'), line: { ...on('', { sequential: true }), triggers: [{ siteIds: ['line'] }] } },
    },
    tenantWorkflows: { operations: ['s0'], paths: [] },
    forwarder: selfService({ s0: { completionMode: 'delivered' } }),
  };

  async function measure(client) {
    async function customer(workflows = 0) {
      const own = await client.newTenant();
      async function request(method, path, body?) {
        const answer = await client.request(method, path, { ...own, body });
        if (answer.status >= 300) throw new Error(answer.text);
        return answer.body;
      }
      await request('PUT', '/destinations/s0', { provider: 'webhook', url: receiver.url });
      for (let n = 0; n < workflows; n++) await request('PUT', `/workflows/definitions/w${n}`, on(`own${n}`));
      const send = (count, device) =>
        inParallel(count, 10, () => client.enqueue(handOff({ user: own.tenant, device })));
      return { request, send };
    }
    const besideWorkflows =
      ({ send }) =>
      () =>
        untilDelivered(1, () => send(1, { deviceKey: 'own0' }));
    const draining = (count) => async () => {
      const { request, send } = await customer();
      await request('POST', '/destinations/s0/pause');
      await send(count, { deviceKey: 'plain' });
      await until(async () => (await request('GET', '/destinations/s0')).health.held === count);
      return untilDelivered(count, () => request('POST', '/destinations/s0/resume'));
    };
    const camera = await customer();
    const inLine = (count) => () =>
      untilDelivered(count, () => camera.send(count, { deviceKey: randomUUID(), siteIds: ['line'] }));
    return {
      tenantWorkflows: await ratio(41, besideWorkflows(await customer(2)), besideWorkflows(await customer(20))),
      backlog: await ratio(3, draining(100), draining(1000), 1),
      waitingClips: await ratio(3, inLine(20), inLine(200), 1),
    };
  }
  try {
    return await withStack(config, measure);
  } finally {
    await receiver.stop();
  }
}
