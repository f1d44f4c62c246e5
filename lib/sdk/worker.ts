// `stagewire/worker` and `stagewire-worker`: the customer's side of a forwarded stage. It runs on Node 20 and later,
// and loads no AWS code.

export type { DestinationEvent, RunEndedEvent, StageFailedEvent, StagewireEvent } from '../contract/events.ts';
export { PermanentError } from './output.ts';
export type {
  Block,
  Box,
  Classification,
  ClassifiedObject,
  Detection,
  Invocation,
  Marker,
  MediaPatch,
  Output,
} from './types.ts';
export type { RabbitChannel, RabbitConnection } from './worker/amqp.ts';
export { type Claim, type ExecutionStore, memoryStore } from './worker/executions.ts';
export { type FetchContext, fetchHandler } from './worker/fetch.ts';
export type {
  Consumer,
  Delivery,
  Handling,
  Progress,
  RespondingOptions,
  WorkContext,
  Worker,
  WorkerOptions,
  WorkFunction,
} from './worker/interfaces.ts';
export { type LambdaEvent, lambdaHandler } from './worker/lambda.ts';
export { nodeHandler } from './worker/node.ts';
export { type PollOptions, poll } from './worker/poll.ts';
export { type ConsumeOptions, consume } from './worker/rabbitmq.ts';
export type { WebhookOptions } from './worker/webhook.ts';
export { createWorker } from './worker/worker.ts';
