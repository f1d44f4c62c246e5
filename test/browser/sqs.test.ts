import { CreateQueueCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { inspectEveryLook, textOf, useConsole } from '../support/browser.ts';
import { manual, selfService, startStack } from '../support/stack.ts';

describe('an SQS destination in the portal', () => {
  let stack;
  const { open } = useConsole(() => stack);

  beforeAll(async () => {
    stack = await startStack({
      workflows: { definitions: { analyse: manual({ operation: 'analyse' }) } },
      forwarder: selfService({ analyse: {} }),
    });
  });
  afterAll(() => stack?.stop());

  test('the policy that it shows lets a delivery through', async () => {
    const roleArn = 'arn:aws:iam::111122223333:role/in';
    const page = await open(`#/destinations/analyse?token=${stack.token}`, { token: '' });
    await page.getByLabel('Kind').selectOption('Amazon SQS');
    const shown = '[aria-label="Trust policy"] pre';
    stack.local.cloud.roles.trust(roleArn, JSON.parse(await page.locator(shown).innerText()));
    await inspectEveryLook(page, 'portal-sqs', shown);

    await page.getByLabel('Queue URL').fill('https://sqs.us-east-1.amazonaws.com/111122223333/in');
    await page.getByLabel('Role ARN').fill(roleArn);
    await page.getByRole('button', { name: 'Save', exact: true }).click();
    await textOf(page, '[aria-label=Settings] dl').toContain(roleArn);
    await stack.sqs.send(new CreateQueueCommand({ QueueName: 'in' }));
    expect((await stack.request('POST', '/destinations/analyse/test')).body.outcome).toBe('delivered');
  });
});
