import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { close, listen } from '../../lib/local/http.ts';
import { localAws } from '../../lib/local/identity.ts';
import { createSecretStore } from '../../lib/platform/secret-writer.ts';

/** Secrets Manager's documented rules for versions. Every other read lags one version behind. */
async function startStore() {
  const versions = [];
  let reads = 0;
  const server = createServer(async (request, response) => {
    const { SecretString, ClientRequestToken: VersionId } = await json(request);
    const refuse = (__type) => response.writeHead(400).end(JSON.stringify({ __type }));
    if (request.headers['x-amz-target'].endsWith('GetSecretValue')) {
      const version = versions.at(-1 - (reads++ % 2));
      return version ? response.end(JSON.stringify(version)) : refuse('ResourceNotFoundException');
    }
    const twin = versions.find((version) => version.VersionId === VersionId);
    if (twin && twin.SecretString !== SecretString) return refuse('ResourceExistsException');
    if (!twin) versions.push({ VersionId, SecretString });
    return response.end('{}');
  });
  onTestFinished(() => close(server));
  const store = createSecretStore('secrets', localAws(await listen(server, 0)));
  return { store, stored: () => JSON.parse(versions.at(-1).SecretString) };
}

test('of eight changes at once, none is lost', async () => {
  const { store, stored } = await startStore();
  const names = [...'ABCDEFGH'];
  await Promise.all(names.map((name) => store.update((values) => values.set(name, 'x'))));
  expect(Object.keys(stored()).sort()).toEqual(names);
});

test('a value can go back to what it was, whatever a late read shows', async () => {
  const { store, stored } = await startStore();
  for (const value of ['1', '2', '1', '2', '1', '1', '3']) {
    await store.update((values) => values.set('A', value));
    expect(stored()).toEqual({ A: value });
  }
});
