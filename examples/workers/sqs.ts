import {
  ChangeMessageVisibilityCommand,
  DeleteMessageCommand,
  ReceiveMessageCommand,
  SQSClient,
} from '@aws-sdk/client-sqs';
import { createWorker, type Delivery } from 'stagewire/worker';

const { STAGEWIRE_API_URL, STAGEWIRE_TOKEN, QUEUE_URL: QueueUrl } = process.env;
/** Seconds. If this process dies, another gets its message after this long. */
const VisibilityTimeout = 60;

const worker = createWorker({ callbackOrigin: STAGEWIRE_API_URL, token: STAGEWIRE_TOKEN }, ({ data }) => {
  const sawPerson = Array.isArray(data?.seen) && data.seen.includes('person');
  return { result: { decision: sawPerson ? 'review' : 'allow' } };
});

const sqs = new SQSClient({ useQueueUrlAsEndpoint: false });
const stopping = new AbortController();
process.once('SIGTERM', () => stopping.abort());
console.log(`Consuming ${QueueUrl}`);

while (!stopping.signal.aborted) {
  const receive = new ReceiveMessageCommand({
    QueueUrl,
    VisibilityTimeout,
    WaitTimeSeconds: 20,
    MessageAttributeNames: ['All'],
  });
  const received = await sqs.send(receive, { abortSignal: stopping.signal }).catch((error: unknown) => {
    if (!stopping.signal.aborted) throw error;
  });
  for (const { Body = '', ReceiptHandle, MessageAttributes } of received?.Messages ?? []) {
    const attribute = (name: string): string | undefined => MessageAttributes?.[`Stagewire-${name}`]?.StringValue;
    const keepHidden = new ChangeMessageVisibilityCommand({ QueueUrl, ReceiptHandle, VisibilityTimeout });
    const timer = setInterval(() => sqs.send(keepHidden).catch(console.error), (VisibilityTimeout / 3) * 1000);
    try {
      const { outcome } = await worker.handle(JSON.parse(Body), {
        dispatchId: attribute('Dispatch-Id'),
        recordedAt: Number(attribute('Recorded-At')),
        heartbeatTimeout: Number(attribute('Heartbeat-Timeout')),
        origin: attribute('Origin') as Delivery['origin'],
      });
      // What stays comes again, until the queue's redrive policy moves it to a dead-letter queue.
      if (outcome !== 'deferred' && outcome !== 'refused')
        await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
    } catch (error) {
      console.error(error);
    } finally {
      clearInterval(timer);
    }
  }
}
