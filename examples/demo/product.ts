// The video platform's side of the demo: a webhook that receives Stagewire's events.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { close, listen } from '../../lib/local/http.ts';
import type { RunEndedEvent, StagewireEvent } from '../../lib/sdk/worker.ts';

export interface DemoProduct {
  readonly url: string;
  /** The first run's end. */
  readonly ended: Promise<RunEndedEvent>;
  stop(): Promise<void>;
}

export async function startProduct(): Promise<DemoProduct> {
  const ended = Promise.withResolvers<RunEndedEvent>();
  const server = createServer((request, response) => {
    (json(request) as Promise<StagewireEvent>)
      .finally(() => response.writeHead(204).end())
      .then((event) => event.type === 'stagewire.run.ended' && ended.resolve(event))
      .catch(console.error);
  });
  return { url: `${await listen(server, 0)}/events`, ended: ended.promise, stop: () => close(server) };
}
