import type { AwsOptions } from '../platform/clients.ts';

// Who and where the local stack is. The account is the one that the SQS emulator puts in its URLs.

export const HOST = '127.0.0.1';
export const REGION = 'us-east-1';
export const ACCOUNT = '000000000000';

/** The endpoint tells callers apart by their access key id; it checks no signature. */
export function localAws(endpoint: string, accessKeyId = 'local'): Required<AwsOptions> {
  return { endpoint, region: REGION, credentials: { accessKeyId, secretAccessKey: 'local' } };
}
