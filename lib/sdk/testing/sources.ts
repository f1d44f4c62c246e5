import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import type { Sources } from '../stage-tools.ts';
import type { StageTest } from './stage-test.ts';

/** Gives a handler what its test supplies, and collects the artifacts that it stores. */
export function testSources(
  test: StageTest,
  stored: Record<string, Buffer>,
  localCopy: () => Promise<string>,
): Sources {
  function supplied<T>(value: T | undefined, option: string): T {
    if (value !== undefined) return value;
    throw new Error(`the handler asked for what the test does not supply; pass testStage the option ${option}`);
  }
  const copy = (content: Uint8Array | string, to: string): Promise<void> =>
    typeof content === 'string' ? copyFile(content, to) : writeFile(to, content);

  return {
    copyRecording: async (to) => copy(supplied(test.recording, 'recording'), to),
    recordingUrl: async () => pathToFileURL(await localCopy()).href,
    secret: async (name) => supplied(test.secrets?.[name], `secrets: { ${name} }`),

    async copyArtifact({ operation, name }, to) {
      const own = operation === test.operation ? stored[name] : undefined;
      await copy(
        supplied(own ?? test.artifacts?.[`${operation}/${name}`], `artifacts: { '${operation}/${name}' }`),
        to,
      );
    },

    async putArtifact(name, content) {
      stored[name] = typeof content === 'string' ? await readFile(content) : Buffer.from(content);
    },
  };
}
