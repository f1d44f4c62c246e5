import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { HTML, inspectEveryLook, press, textOf, useConsole } from '../support/browser.ts';
import { handOff } from '../support/client.ts';
import { ROOT } from '../support/files.ts';
import { startReceiver } from '../support/receiver.ts';
import { OPEN_TO_TENANTS } from '../support/rules.ts';
import { after, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

const PORTAL = ['workflows.read', 'workflows.manage', 'destinations.read', 'destinations.manage'];
const DETECT = `import { defineStage } from ${JSON.stringify(`${ROOT}/lib/sdk/stage.ts`)};
export const handler = defineStage(() => ({ result: { seen: ['person'] } }));`;

describe("a customer's workflows in the console", () => {
  let stack;
  let receiver;
  const { open } = useConsole(() => stack);

  beforeAll(async () => {
    receiver = await startReceiver((_, response) => void response.writeHead(202).end());
    const { services, tenantWorkflows } = OPEN_TO_TENANTS;
    const config = {
      ...OPEN_TO_TENANTS,
      services: { ...services, detect: { handler: './detect.ts', description: 'Says what is in the clip' } },
      tenantWorkflows: { operations: ['detect', 'thumbnail'], paths: [...tenantWorkflows.paths, 'results.detect'] },
      media: { uploads: [{ pattern: '{organisationId}/{projectId}/{siteId}/{deviceKey}/{timestamp}.mp4' }] },
    };
    stack = await startStack(config, { files: { 'detect.ts': DETECT } });
  });
  afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

  /** A customer with one recording, from 23:30 in Brussels. */
  async function customer(organisationId) {
    const own = await stack.newTenant({ organisationId, projectId: 'yard' });
    const inputs = { classify: { properties: ['person'], details: [{ classified: 'person' }] } };
    await stack.request('POST', '/workflows/runs', {
      ...own,
      body: handOff({ user: own.tenant, recordingTimestamp: 1790285400, inputs }),
    });
    const definition = (method, key, body?) => stack.request(method, `/workflows/definitions/${key}`, { ...own, body });
    return { own, definition, portal: await stack.issue({ tenant: own.tenant, scopes: PORTAL }) };
  }

  test('a rule is built by keyboard on a phone, and the next upload runs it', { timeout: 180_000 }, async () => {
    const { own, portal } = await customer('acme');
    const page = await open('#/workflows', {
      ...portal,
      viewport: { width: 360, height: 800 },
      timezoneId: 'Europe/Brussels',
    });
    const button = (name, within = page) => within.getByRole('button', { name, exact: true });
    const step = (number) => page.getByRole('region', { name: `Step ${number}` });
    async function type(control, text) {
      await press(page, control, '');
      await page.keyboard.type(text);
      await page.keyboard.press('Tab');
    }
    await press(page, page.getByRole('link', { name: 'New workflow' }));
    await type(page.getByLabel('Name', { exact: true }), 'Night gate');
    await press(page, page.getByLabel('north'), 'Space');
    await type(page.getByLabel('Hours'), '22:00-06:00');
    await press(page, button('Add a step'));
    await type(step(1).getByLabel('What it does'), 'detect');
    await press(page, button('Add a step'));
    await type(step(2).getByLabel('Name of the step'), 'plate');
    await press(page, button('Add a condition', step(2)));
    await type(step(2).getByLabel('Its field'), 'seen');
    await type(step(2).getByLabel('Test'), 'contains');
    await type(step(2).getByLabel('Value'), 'person');
    await press(page, button('Add a step'));
    await type(step(3).getByLabel('Name of the step'), 'gate');
    await press(page, step(3).getByRole('checkbox', { name: 'The answer of x-plate' }), 'Space');
    await textOf(page, '#trial').toMatch(/It would run.*x-gate Waits for x-plate/s);
    await textOf(page, '.node span').toBe('detect,x-plate,x-gate');
    await press(page, button('Save'));
    await textOf(page, '#saved').toContain('Version 1 is saved');
    await page.getByRole('link', { name: 'Set where x-gate goes' }).waitFor();
    await inspectEveryLook(page, 'editor', '#trial .notice');

    for (const name of ['x-plate', 'x-gate'])
      await stack.request('PUT', `/destinations/${name}`, { ...own, body: { provider: 'webhook', url: receiver.url } });
    await stack.stores.objects.put(stack.outputs.MediaBucket, 'acme/yard/north/gate/1790285460.mp4', 'clip');
    const { runId } = (await until(() => receiver.requests[0])).invocation;
    await stack.callback(runId, 'x-plate', { result: { plate: '1-ABC-123' } }, own);
    expect((await receiver.first(runId, 'x-gate')).invocation.data).toEqual({ plate: { plate: '1-ABC-123' } });
  });

  test("a problem shows at its field, a colleague's save is noticed, and what has no form is kept", async () => {
    const { definition, portal } = await customer('globex');
    const sureCar = {
      path: 'inputs.classify.details',
      op: 'anyMatch',
      field: 'Car',
      match: { conditions: [{ path: 'confidence', op: 'gt', value: 0.9 }] },
    };
    const written = {
      name: HTML,
      description: 'Kept',
      triggers: [
        {
          sample: 0.5,
          weeklySchedule: [{ day: 1, enabled: true, segments: [{ end: 60 }] }],
          conditions: [{ op: 'any', conditions: [sureCar] }],
        },
      ],
      stages: [
        { operation: 'thumbnail', sequential: true },
        after('x-a', { operation: 'thumbnail', condition: { path: 'key', op: 'eq', value: '007' } }),
      ],
    };
    await definition('PUT', 'rule', written);
    const page = await open('#/workflows/rule', portal);
    const width = page.getByLabel('Width');
    await width.fill('wide');
    await textOf(page, '[data-at="stages[0].params.width"] .mistake').toContain('must be a number');
    expect(await width.getAttribute('aria-invalid')).toBe('true');
    await definition('PUT', 'rule', { ...written, description: 'Theirs' });
    await textOf(page, '#overtaken').toContain('version 2');
    await inspectEveryLook(page, 'editor-trouble', '#problems');

    await width.fill('640');
    await page.getByLabel('person').check();
    await page.getByRole('button', { name: 'Keep mine' }).click();
    await page.getByRole('button', { name: 'Save', exact: true }).click();
    await textOf(page, '#saved').toContain('Version 3 is saved');
    const { name, description, triggers, stages } = (await definition('GET', 'rule')).body;
    expect({ name, description, triggers, stages }).toEqual({
      ...written,
      triggers: [{ ...written.triggers[0], classifications: ['person'] }],
      stages: [{ ...written.stages[0], params: { width: 640 } }, written.stages[1]],
    });
    await page.getByRole('link', { name: 'All workflows' }).click();
    await inspectEveryLook(page, 'workflows', 'table');
  });
});
