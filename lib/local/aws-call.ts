import type { IncomingMessage } from 'node:http';

/** One request to the local AWS endpoint. */
export interface AwsCall {
  /** The access key id: a function's logical id, or anything else for other callers. */
  readonly caller: string;
  readonly service: 'dynamodb' | 'sqs' | 's3' | 'secretsmanager' | 'events' | 'sts';
  /** As the SDK names it, such as `UpdateItem` or `PutObject`. */
  readonly operation: string;
  /** The request's JSON; for S3, `Bucket` and `Key`; for STS, its form. */
  // biome-ignore lint/suspicious/noExplicitAny: each operation has an input of its own shape
  readonly input: Record<string, any>;
  readonly body: Buffer;
}

const SERVICES: Record<string, AwsCall['service']> = {
  DynamoDB_20120810: 'dynamodb',
  AmazonSQS: 'sqs',
  secretsmanager: 'secretsmanager',
  AWSEvents: 'events',
};

const S3_VERBS: Record<string, string> = { GET: 'Get', HEAD: 'Head', PUT: 'Put', DELETE: 'Delete' };

export function describeCall({ headers, method = 'GET', url = '/' }: IncomingMessage, body: Buffer): AwsCall {
  const [path = '', query = ''] = url.split('?');
  const credential = headers.authorization ?? `Credential=${new URLSearchParams(query).get('X-Amz-Credential') ?? ''}`;
  const caller = /Credential=([^/]*)/.exec(credential)?.[1] ?? '';
  const [target = '', operation = ''] = String(headers['x-amz-target']).split('.');
  const service = SERVICES[target];
  if (service) {
    let input: AwsCall['input'] | undefined;
    return {
      caller,
      service,
      operation,
      body,
      // Parsed on demand, since most calls are only passed on.
      get input(): AwsCall['input'] {
        input ??= JSON.parse(body.toString() || '{}') as AwsCall['input'];
        return input;
      },
    };
  }
  if (credential.includes('/sts/aws4_request')) {
    const input = Object.fromEntries(new URLSearchParams(body.toString()));
    if (input.Action === 'AssumeRole') return { caller, service: 'sts', operation: input.Action, input, body };
  }
  const [, Bucket = '', ...steps] = path.split('/');
  const Key = decodeURIComponent(steps.join('/'));
  const verb = S3_VERBS[method] ?? method;
  const name = Key ? `${verb}Object` : verb === 'Get' ? 'ListObjectsV2' : `${verb}Bucket`;
  return { caller, service: 's3', operation: name, input: { Bucket, Key }, body };
}
