import { expect, test } from 'vitest';
import { load, mistakes } from '../support/config.ts';

const withEvents = (events) => ({
  workflows: { definitions: { all: { stages: [] } } },
  forwarder: {
    integrations: {
      ops: { provider: 'webhook', destinations: { hook: { url: 'https://ops.example/' } } },
      inside: { provider: 'pull', destinations: { work: {} } },
    },
  },
  events,
});

test.each([
  [{}, 'events go nowhere'],
  [{ integration: 'ops' }, 'events.destination is missing'],
  [{ integration: 'opps', destination: 'hook' }, 'did you mean "ops"?'],
  [{ integration: 'ops', destination: 'hok' }, 'did you mean "hook"?'],
  [{ integration: 'inside', destination: 'work' }, 'name a webhook or a broker'],
  [{ bus: 'my bus' }, "must be an EventBridge bus's name or ARN"],
  [{ bus: 'default', types: ['stagewire.run.end'] }, 'did you mean "stagewire.run.ended"?'],
])('events: %j is a mistake', (events, message) => {
  expect(mistakes(withEvents(events)).filter((line) => line.includes(': error: '))).toEqual([
    expect.stringContaining(message),
  ]);
});

test('a destination that gets only events is in use', () => {
  const { warnings } = load(withEvents({ integration: 'ops', destination: 'hook' }));
  expect(warnings.map(({ message }) => message)).toEqual([
    expect.stringContaining('destinations.work is in no binding'),
  ]);
});

test("in Hub's values, a chart's own events are ignored and ours are read", () => {
  const { workflows } = withEvents();
  const eventsOf = (hub) => load({ 'values.yaml': { kerberoshub: { workflows, ...hub } } }).config.events;
  expect(eventsOf({ events: { enabled: true }, event: { replicas: 2 } })).toBeUndefined();
  expect(eventsOf({ events: { bus: 'default' } })).toMatchObject({ bus: 'default' });
});
