import type { Settings } from '../../core/transport.ts';
import type { Deadline } from '../../net/deadline.ts';
import { createHttpClient, type HttpClient } from '../../net/http.ts';
import { secureContextOf } from '../../net/tls.ts';

/** Carries the AWS SDK's requests over our own HTTP client, which keeps to a deadline and survives Lambda's freezes. */
export interface Wire {
  /** For a client's constructor. A retry is the forwarder's business. */
  readonly clientOptions: { readonly requestHandler: object; readonly maxAttempts: number };
  /** For a client's `send`. */
  within(deadline: Deadline): { abortSignal: AbortSignal };
  close(): void;
}

interface SdkRequest {
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly body: string | Uint8Array;
}

const READ = { bytes: 65_536, milliseconds: 5000 };

export function createWire({ network, tls }: Settings): Wire {
  const clients = new Map<string, HttpClient>();
  const deadlines = new WeakMap<AbortSignal, Deadline>();

  async function handle(request: SdkRequest, { abortSignal }: { abortSignal: AbortSignal }): Promise<object> {
    const { protocol, hostname, port, path, headers, body } = request;
    const url = `${protocol}//${hostname}${port ? `:${port}` : ''}${path}`;
    // The SDK picks the host, never a tenant, and a VPC's endpoint gives it a private address.
    const target = { url, network, allowPrivateNetwork: true, secureContext: () => secureContextOf(tls) };
    const client = clients.get(url) ?? createHttpClient(target);
    clients.set(url, client);
    const post = {
      headers,
      body: typeof body === 'string' ? Buffer.from(body) : Buffer.copyBytesFrom(body),
      read: READ,
    };
    const answer = await client.post(post, deadlines.get(abortSignal) as Deadline);
    return { response: { statusCode: answer.status, headers: answer.headers, body: Buffer.from(answer.text) } };
  }

  return {
    clientOptions: { requestHandler: { handle }, maxAttempts: 1 },
    within(deadline) {
      deadlines.set(deadline.signal, deadline);
      return { abortSignal: deadline.signal };
    },
    close() {
      for (const client of clients.values()) client.close();
    },
  };
}
