import { connect, credentials } from 'amqplib';
import { consume, createWorker } from 'stagewire/worker';

const { STAGEWIRE_API_URL, STAGEWIRE_TOKEN, QUEUE = 'invocations' } = process.env;
const { AMQP_URL = 'amqp://127.0.0.1', AMQP_USERNAME = 'guest', AMQP_PASSWORD = 'guest' } = process.env;

const worker = createWorker({ callbackOrigin: STAGEWIRE_API_URL, token: STAGEWIRE_TOKEN }, ({ data, media }) => {
  if (!Array.isArray(data?.seen)) throw new Error('data.seen is missing; add it to the fields of the binding');
  return { blocks: [{ type: 'media-patch', data: { mediaKey: media.key, tagNames: data.seen.map(String) } }] };
});

// With `recovery`, the consumer outlasts a restart of the broker.
const login = credentials.plain(AMQP_USERNAME, AMQP_PASSWORD);
const connection = await connect(AMQP_URL, { credentials: login, recovery: { initialMaxRetries: 3 } });
const consumer = await consume(worker, connection, { queue: QUEUE });
console.log(`Consuming ${QUEUE}`);

process.once('SIGTERM', () => consumer.stop());
await consumer.done;
await connection.close();
