import { mkdirSync } from 'node:fs';
import { CommandError } from '../contract/errors.ts';
import { isRunning, pathsIn, readStackFile } from './data-dir.ts';
import { type Emulators, startEmulators } from './emulators.ts';
import { type Endpoint, startEndpoint } from './endpoint.ts';
import { checkMessageIds } from './message-ids.ts';
import { createLocalRoles, type LocalRoles } from './roles.ts';
import { createLocalSecrets, type LocalSecrets } from './secrets.ts';

/** The emulated services behind their one endpoint, without any function. */
export interface LocalCloud {
  readonly emulators: Emulators;
  readonly secrets: LocalSecrets;
  readonly roles: LocalRoles;
  readonly endpoint: Endpoint;
  stop(): Promise<void>;
}

/** With `inMemory`, the queues, table and buckets are lost when it stops. */
export async function startCloud(dataDir: string, { inMemory = false, indexLagMs = 0 } = {}): Promise<LocalCloud> {
  const last = readStackFile(dataDir);
  if (last && (await isRunning(last))) {
    throw new CommandError(
      'in_use',
      `process ${last.pid} is running a stack on ${dataDir}; stop it, or use another --data-dir`,
    );
  }
  const paths = pathsIn(dataDir);
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const emulators = await startEmulators(inMemory ? undefined : paths.emulators, indexLagMs);
  const secrets = createLocalSecrets(paths.secrets);
  // The same port as last time, if it is free, keeps queue URLs valid across a restart.
  const port = last ? Number(new URL(last.endpoint).port) : 0;
  const roles = createLocalRoles();
  const listenOn = (at: number): Promise<Endpoint> => startEndpoint(emulators, { secrets, roles }, at);
  const endpoint = await listenOn(port).catch(() => listenOn(0));
  endpoint.intercept(checkMessageIds);
  return {
    emulators,
    secrets,
    roles,
    endpoint,
    async stop() {
      await endpoint.stop();
      await emulators.stop();
    },
  };
}
