import { clientFor } from '../support/client.ts';
import { folderWith } from '../support/files.ts';
import { forkStack } from '../support/stack-process.ts';
import { DEPLOYED_PACE, startDriver } from './rig.ts';

// For the rows that are times, the stack has a process of its own, and the load comes from this one.

export const LIKE_AWS = { likeAws: {} };

export async function withStack(config, use, mode = {}) {
  using folder = folderWith({ 'stagewire.yaml': config });
  const stack = await forkStack({
    configFile: folder.file('stagewire.yaml'),
    dataDir: folder.file('data'),
    inMemory: true,
    pace: DEPLOYED_PACE,
    ...mode,
  });
  try {
    return await use(await clientFor(stack.outputs, stack.endpoint));
  } finally {
    await stack.kill();
  }
}

export async function withDriver(use) {
  const driver = await startDriver();
  try {
    return await use(driver);
  } finally {
    await driver.stop();
  }
}
