import { createServer } from 'node:http';
import { createWorker, nodeHandler } from 'stagewire/worker';

const { STAGEWIRE_API_URL, STAGEWIRE_TOKEN, STAGEWIRE_SIGNING_SECRET, HOST = '127.0.0.1', PORT = '4781' } = process.env;

const worker = createWorker({ callbackOrigin: STAGEWIRE_API_URL, token: STAGEWIRE_TOKEN }, ({ data }) => {
  const sawPerson = Array.isArray(data?.seen) && data.seen.includes('person');
  return { result: { decision: sawPerson ? 'review' : 'allow' } };
});

const server = createServer(nodeHandler(worker, { signingSecret: STAGEWIRE_SIGNING_SECRET, concurrency: 50 }));
server.listen(Number(PORT), HOST, () => console.log(`Listening on ${HOST}:${PORT}`));

// The process ends by itself once the work that it has taken is done.
process.once('SIGTERM', () => server.close());
