// As much of amqplib as the adapter uses, so that a worker without RabbitMQ needs neither it nor its types.

export interface RabbitMessage {
  readonly content: Buffer;
  readonly properties: {
    readonly headers?: Record<string, unknown>;
    readonly messageId?: string;
    readonly contentType?: string;
  };
}

interface PublishOptions {
  persistent: boolean;
  mandatory: boolean;
  messageId?: string;
  contentType?: string;
  headers: Record<string, unknown>;
}

/** An amqplib channel. */
export interface RabbitChannel {
  prefetch(count: number): Promise<unknown>;
  consume(queue: string, onMessage: (message: RabbitMessage | null) => void): Promise<{ consumerTag: string }>;
  cancel(consumerTag: string): Promise<unknown>;
  ack(message: RabbitMessage): void;
  reject(message: RabbitMessage, requeue: boolean): void;
  once(event: string, listener: (error?: Error) => void): unknown;
  sendToQueue?(queue: string, content: Buffer, options: PublishOptions): unknown;
}

export interface ConfirmChannel extends RabbitChannel {
  sendToQueue(queue: string, content: Buffer, options: PublishOptions): unknown;
  waitForConfirms(): Promise<unknown>;
  close(): Promise<unknown>;
}

/** An amqplib connection. Its TLS and credentials stay the caller's. */
export interface RabbitConnection {
  createConfirmChannel(): Promise<ConfirmChannel>;
  on(event: string, listener: (error: Error) => void): unknown;
}
