import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { UPDATE_ORDER } from '../../lib/cdk/service-stack.ts';
import { ROOT } from '../support/files.ts';
import { selfService } from '../support/stack.ts';
import { brokenImports, hazardsOf } from './hazards.ts';
import { binding, handler, RECORDED, stages, templatesOf } from './variants.ts';

const TEMPLATES = join(ROOT, 'test/stored/templates');
const CONFIGS = {
  nothingServed: stages,
  noHandler: { ...stages, ...binding() },
  selfService: { ...stages, ...handler, forwarder: selfService({ ask: {} }) },
  integrated: { ...stages, media: { uploads: [{ pattern: '{organisationId}/**' }] }, events: { bus: 'default' } },
};
const today = {};

beforeAll(async () => {
  for (const [name, deployment] of Object.entries(RECORDED)) today[name] = await templatesOf(deployment);
  for (const [name, config] of Object.entries(CONFIGS)) today[name] = await templatesOf({ config });
});

const resourcesOf = (templates, type) =>
  Object.values(templates).flatMap(({ Resources }) =>
    Object.values(Resources).filter(({ Type }) => Type.endsWith(type)),
  );
const changeable = ['usual', ...Object.keys(CONFIGS)];

describe.each(readdirSync(TEMPLATES))('a deployment of %s', (version) => {
  const released = (name) => JSON.parse(readFileSync(join(TEMPLATES, version, `${name}.json`), 'utf8'));

  test.each(Object.keys(RECORDED))('is upgraded in place: %s', (name) => {
    expect(hazardsOf(released(name), today[name])).toEqual([]);
  });

  test.each(Object.keys(CONFIGS))('can change its configuration in the same deploy: %s', (name) => {
    expect(hazardsOf(released('usual'), today[name])).toEqual([]);
  });
});

test.each(changeable)('%s can change to every other configuration, and has the same exports', (from) => {
  for (const to of changeable) {
    // Turning uploads and events off deletes their own queues, and nothing else.
    const hazards = hazardsOf(today[from], today[to]).filter(
      (hazard) => !/^(Uploads|Events)\w+: WILL_DESTROY/.test(hazard),
    );
    expect(hazards, to).toEqual([]);
    expect(today[to].data.Outputs, to).toEqual(today[from].data.Outputs);
  }
});

test("moving to the operator's own bucket works with the service stack first, and keeps the old bucket", async () => {
  const { usual } = today;
  const moved = await templatesOf({ config: { ...RECORDED.usual.config, media: { bucket: 'recordings' } } });
  expect(hazardsOf(usual, moved).filter((hazard) => !hazard.endsWith('is in use'))).toEqual([
    'MediaA721A567: WILL_ORPHAN',
  ]);
  expect(brokenImports(usual.data, moved.data, moved.service)).toEqual([]);
});

/** Gives a resource of the service stack another logical id. */
function move(resource, { service: { Resources } }) {
  delete Resources[Object.keys(Resources).find((id) => Resources[id] === resource)];
  Resources.Moved = resource;
}

test.each([
  ['Queue', (queue) => Object.assign(queue.Properties, { QueueName: 'other.fifo' }), /WILL_REPLACE/],
  ['Table', (table) => table.Properties.KeySchema.pop(), /_REPLACE/],
  ['Table', (table) => table.Properties.GlobalSecondaryIndexes.splice(1), /2 indexes/],
  ['Secret', (secret) => Object.assign(secret.Properties, { GenerateSecretString: {} }), /new value/],
  ['Secret', (secret) => Object.assign(secret.Properties, { SecretString: '{}' }), /new value/],
  ['Bucket', (bucket) => Object.assign(bucket.Properties, { BucketName: 'other' }), /WILL_REPLACE/],
  ['LogGroup', (group) => Object.assign(group.Properties, { LogGroupName: 'other' }), /WILL_REPLACE/],
  ['Table', (table) => Object.assign(table.Properties.AttributeDefinitions[0], { AttributeType: 'N' }), /another type/],
  ['Api', move, /WILL_DESTROY/],
  ['Route', move, /exists already/],
  ['Alarm', move, /exists already/],
  ['EventSourceMapping', move, /exists already/],
  ['Table', (_, { data }) => Object.assign(data, { Outputs: {} }), /is in use/],
])('the check finds a harmful change (%#)', (type, change, hazard) => {
  const changed = structuredClone(today.usual);
  change(resourcesOf(changed, `::${type}`)[0], changed);
  expect(hazardsOf(today.usual, changed)).toContainEqual(expect.stringMatching(hazard));
});

test.each([...Object.keys(RECORDED), ...Object.keys(CONFIGS)])('%s states what an update could reset', (name) => {
  const sizes = resourcesOf(today[name], '::Queue').map(({ Properties }) => Properties.MaximumMessageSize);
  expect(new Set(sizes)).toEqual(new Set([1_048_576]));
  const [{ Properties: stage }] = resourcesOf(today[name], '::Stage');
  const [group] = (stage.AccessLogSettings ?? stage.AccessLogSetting).DestinationArn['Fn::GetAtt'];
  expect(today[name].service.Resources[group].Properties.LogGroupName).toMatch(/^\/aws\/vendedlogs\//);
});

test('each function is updated after those that it gives work to', () => {
  const functions = UPDATE_ORDER.map((name) =>
    Object.entries(today.usual.service.Resources).find(
      ([, { Properties }]) => Properties?.Description === `Stagewire ${name}`,
    ),
  );
  for (const [index, [id]] of functions.slice(0, -1).entries()) expect(functions[index + 1][1].DependsOn).toContain(id);
});
