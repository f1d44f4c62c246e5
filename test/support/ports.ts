import { createServer } from 'node:net';
import { listen } from '../../lib/local/http.ts';

/** Loopback ports on which nothing listens. */
export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer());
  const urls = await Promise.all(servers.map((server) => listen(server, 0)));
  await Promise.all(servers.map((server) => new Promise((resolve) => server.close(resolve))));
  return urls.map((url) => Number(new URL(url).port));
}
