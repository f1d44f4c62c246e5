import { expect, test } from 'vitest';
import { cli } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';

test('check refuses more operations than a stack holds, as synth does', async () => {
  const operations = Array.from({ length: 90 }, (_, index) => `op${index}`);
  using folder = folderWith({
    'stagewire.yaml': {
      workflows: { definitions: { all: { stages: operations.map((operation) => ({ operation })) } } },
      forwarder: {
        integrations: { a: { provider: 'webhook', destinations: { b: { url: 'https://a.example' } } } },
        bindings: operations.map((operation) => ({ operation, integration: 'a', destination: 'b' })),
      },
    },
  });
  const { code, stdout } = await cli(['check', '--json'], { cwd: folder.path });
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    valid: false,
    errors: [{ file: 'stagewire.yaml', message: expect.stringMatching(/90 operations need \d+ resources/) }],
  });
});
