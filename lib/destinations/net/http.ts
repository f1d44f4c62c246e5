import { once } from 'node:events';
import type {
  ClientRequest,
  IncomingHttpHeaders,
  IncomingMessage,
  OutgoingHttpHeaders,
  RequestOptions,
} from 'node:http';
import https from 'node:https';
import { isIP, type Socket } from 'node:net';
import { connect as connectTls, type SecureContext } from 'node:tls';
import { SECOND } from '../../contract/duration.ts';
import { CLOSED, codeOf, DeliveryError } from './causes.ts';
import type { Deadline } from './deadline.ts';
import { findRoute, type Network } from './network.ts';
import { readingPastFailedWrites, watchStatus } from './status-line.ts';

// An `import` of node:http would also load Node's whole fetch client.
const http = process.getBuiltinModule('node:http');

export interface Post {
  readonly headers: OutgoingHttpHeaders;
  readonly body: Buffer;
  /** How much of the answer's body to read, and for how long after its headers. */
  readonly read: { readonly bytes: number; readonly milliseconds: number };
}

export interface HttpAnswer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** The start of the body. */
  readonly text: string;
  /** What was read of it, unless it broke off before its end or the limit. */
  readonly bytes?: Buffer;
}

/** Posts to one URL over kept-alive connections. It never follows a redirect. */
export interface HttpClient {
  post(post: Post, deadline: Deadline): Promise<HttpAnswer>;
  close(): void;
}

export interface HttpTarget {
  readonly url: string;
  readonly network: Network;
  readonly allowPrivateNetwork: boolean;
  /** Called for an `https:` URL only. */
  secureContext(): SecureContext;
}

/** Below the 60 seconds after which load balancers commonly drop an idle connection. */
const MAX_IDLE = 50 * SECOND;
/** Node's own 16 KiB is less than the cookies of some gateways. Past this, only the status is read. */
const MAX_HEADER_BYTES = 131_072;

const MAX_TEXT_BYTES = 65_536;

type Options = RequestOptions & { deadline: Deadline };

export function createHttpClient(target: HttpTarget): HttpClient {
  const url = new URL(target.url);
  const secureContext = url.protocol === 'https:' ? target.secureContext() : undefined;
  const { Agent, request } = secureContext ? https : http;
  const agent = new Agent({ keepAlive: true, timeout: MAX_IDLE });
  agent.createConnection = (options, done) => {
    openSocket(target, url, secureContext, (options as Options).deadline).then(
      (socket) => done?.(null, readingPastFailedWrites(socket)),
      (error) => done?.(error, undefined as never),
    );
    return undefined;
  };
  const dropIdleSockets = (): void => {
    for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
  };
  let lastUsed = Date.now();

  return {
    async post(post, deadline) {
      // Lambda freezes timers between invocations, so the agent's own timeout may not have run.
      if (Date.now() - lastUsed > MAX_IDLE) dropIdleSockets();
      lastUsed = Date.now();
      const headers = { ...post.headers, 'content-length': post.body.length };
      const options: Options = { method: 'POST', agent, headers, deadline, maxHeaderSize: MAX_HEADER_BYTES };
      const first = request(url, options);
      try {
        return await exchange(first, post, deadline);
      } catch (error) {
        // The server closed a kept-alive connection as we took it. That says nothing about the server's health.
        if (!first.reusedSocket || !['ECONNRESET', 'EPIPE'].includes(codeOf(error))) throw error;
        dropIdleSockets();
        return exchange(request(url, options), post, deadline);
      }
    },
    close: dropIdleSockets,
  };
}

async function openSocket(
  { network, allowPrivateNetwork }: HttpTarget,
  { hostname, port }: URL,
  secureContext: SecureContext | undefined,
  deadline: Deadline,
): Promise<Socket> {
  const place = { hostname, port: Number(port) || (secureContext ? 443 : 80), allowPrivateNetwork };
  const route = await deadline.wait(`resolving ${hostname}`, findRoute(network, place));
  let socket = network.dial(route);
  try {
    await deadline.wait(`connecting to ${hostname}:${route.port}`, once(socket, 'connect'));
    if (!secureContext) return socket;
    const { host } = route;
    socket = connectTls({ socket, secureContext, host, servername: isIP(host) ? undefined : host });
    await deadline.wait('in the TLS handshake', once(socket, 'secureConnect'));
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** Once the status has come it stands, whatever becomes of the rest of the answer or of the request. */
function exchange(request: ClientRequest, { body, read }: Post, deadline: Deadline): Promise<HttpAnswer> {
  return new Promise((resolve, reject) => {
    const { signal } = deadline;
    const chunks: Buffer[] = [];
    let response: IncomingMessage | undefined;
    let head: ReturnType<typeof watchStatus> | undefined;
    let timer: NodeJS.Timeout | undefined;

    function finish(error?: unknown): void {
      clearTimeout(timer);
      signal.removeEventListener('abort', expire);
      if (!response?.readableEnded) request.destroy();
      head?.stop();
      const received = Buffer.concat(chunks);
      const text = received.toString('utf8', 0, Math.min(read.bytes, MAX_TEXT_BYTES));
      const bytes = response?.readableEnded || received.length > read.bytes ? received : undefined;
      // Headers that are still coming at the deadline are no answer yet.
      const status = response?.statusCode ?? (signal.aborted ? undefined : head?.status());
      if (status !== undefined) resolve({ status, headers: response?.headers ?? {}, text, bytes });
      else reject(error ?? new DeliveryError(CLOSED));
    }
    const expire = (): void => finish(signal.reason);

    signal.addEventListener('abort', expire);
    request.on('error', finish);
    request.on('close', () => response ?? finish());
    request.on('socket', (socket) => {
      head = watchStatus(socket);
      deadline.step = 'waiting for an answer';
    });
    request.on('response', (incoming) => {
      response = incoming;
      timer = setTimeout(finish, read.milliseconds);
      let bytes = 0;
      incoming.on('error', finish).on('end', finish);
      incoming.on('data', (chunk: Buffer) => {
        chunks.push(chunk);
        bytes += chunk.length;
        if (bytes > read.bytes) finish();
      });
    });
    request.end(body);
  });
}
