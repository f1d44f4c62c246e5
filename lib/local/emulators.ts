import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { mkdirSync } from 'node:fs';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { startFauxqs } from 'fauxqs';
import { LIMITS } from '../contract/limits.ts';
import { fixFauxqs } from './fauxqs-fixes.ts';
import { listen } from './http.ts';
import { HOST, REGION } from './identity.ts';
import { startTables } from './tables.ts';

export type Listener = (request: IncomingMessage, response: ServerResponse) => void;

export interface Emulators {
  readonly sqsAndS3: Listener;
  readonly dynamodb: Listener;
  /** The receipt handles of a queue's messages that were received and neither deleted nor returned. */
  inFlight(queueName: string): string[];
  stop(): Promise<void>;
}

interface Fastify {
  server: Server;
  listen(options: object): Promise<string>;
  addHook(name: 'onRoute', hook: (route: { bodyLimit?: number }) => void): void;
}

/** Starts fauxqs and dynalite. With `directory`, what they hold survives the process. */
export async function startEmulators(directory: string | undefined, indexLagMs: number): Promise<Emulators> {
  if (directory) mkdirSync(directory, { recursive: true });
  // First, because it locks the directory.
  const tables = await startTables(directory && join(directory, 'dynamodb'), indexLagMs);
  await fixFauxqs();
  let server: Server | undefined;
  // fauxqs has no option for its address, and would listen on every interface.
  const confine = (message: unknown): void => {
    const { fastify } = message as { fastify: Fastify };
    const listenAnywhere = fastify.listen.bind(fastify);
    fastify.listen = (options) => listenAnywhere({ ...options, host: HOST });
    fastify.addHook('onRoute', (route) => {
      route.bodyLimit = LIMITS.localObjectBytes;
    });
    server = fastify.server;
  };
  subscribe('fastify.initialization', confine);
  const starting = startFauxqs({
    port: 0,
    logger: false,
    defaultRegion: REGION,
    dataDir: directory && join(directory, 'sqs'),
  });
  unsubscribe('fastify.initialization', confine);
  const fauxqs = await starting;

  await listen(tables, 0);
  return {
    sqsAndS3: (request, response) => server?.emit('request', request, response),
    dynamodb: (request, response) => tables.emit('request', request, response),
    inFlight: (name) => fauxqs.inspectQueue(name)?.messages.inflight.map(({ receiptHandle }) => receiptHandle) ?? [],
    async stop() {
      await Promise.all([fauxqs.stop(), new Promise((resolve) => tables.close(resolve))]);
    },
  };
}
