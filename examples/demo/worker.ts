// The customer's side of the demo, written against the wire contract so that each step can be shown.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Invocation } from '../../lib/contract/invocation.ts';
import { close, listen } from '../../lib/local/http.ts';

export interface DemoWorker {
  readonly url: string;
  /** Resolves once the first callback has been answered. */
  readonly answered: Promise<void>;
  stop(): Promise<void>;
}

export async function startWorker(
  credentials: { readonly apiUrl: string; readonly token: string },
  show: (title: string, detail: unknown) => void,
): Promise<DemoWorker> {
  const answered = Promise.withResolvers<void>();

  async function work(invocation: Invocation): Promise<void> {
    const { callback, stage, media } = invocation;
    if (!callback?.url.startsWith(`${credentials.apiUrl}/`)) return;
    show("The customer's worker received this invocation", invocation);
    const download = await fetch(String(media.signedUrl));
    if (!download.ok) throw new Error(`the clip's URL answered ${download.status}`);
    const { byteLength } = await download.arrayBuffer();
    // A real worker would run its model here.
    const result = { decision: 'review', because: 'a person is at the gate' };
    const response = await fetch(callback.url, {
      method: callback.method,
      headers: { authorization: `Bearer ${credentials.token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ schema: callback.resultSchema, stage, result }),
    });
    show(
      `It downloaded the clip's ${byteLength} bytes, and posted ${JSON.stringify(result)}`,
      `${response.status} ${response.statusText}`,
    );
    answered.resolve();
  }

  const server = createServer((request, response) => {
    json(request)
      .finally(() => response.writeHead(202).end())
      .then((invocation) => work(invocation as Invocation))
      .catch(console.error);
  });
  return { url: `${await listen(server, 0)}/analyse`, answered: answered.promise, stop: () => close(server) };
}
