import { once } from 'node:events';
import type { IncomingMessage, Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { CommandError } from '../contract/errors.ts';
import { HOST } from './identity.ts';

/** Listens on loopback, and returns the server's URL. */
export async function listen(server: Server, port: number): Promise<string> {
  try {
    await once(server.listen({ port, host: HOST, backlog: 4096 }), 'listening');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    throw new CommandError(
      'port_in_use',
      `port ${port} is in use; choose another with --port, or let --port 0 pick one`,
    );
  }
  return `http://${HOST}:${(server.address() as AddressInfo).port}`;
}

export function close(server: Server): Promise<void> {
  return new Promise((resolve) => {
    server.close(() => resolve());
    server.closeAllConnections();
  });
}

/** The whole body, or nothing if it is longer than `maxBytes`. */
export function readBody(request: IncomingMessage, maxBytes = Number.POSITIVE_INFINITY): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= maxBytes) chunks.push(chunk);
    });
    request.on('end', () => resolve(bytes <= maxBytes ? Buffer.concat(chunks) : undefined));
    request.on('error', reject);
  });
}
