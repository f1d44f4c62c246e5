// In the functions' bundles, these names come from lib/platform/s3-sdk.ts: add a new one there too.
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import { InputError } from '../contract/errors.ts';
import { formatBytes } from '../contract/limits.ts';
import { type AwsOptions, clientOptions } from './clients.ts';
import type { Objects } from './objects.ts';

export function createS3Client(aws: AwsOptions, requestTimeout = 20_000): S3Client {
  return new S3Client({
    ...clientOptions(aws, requestTimeout),
    // Cached middleware shares one context between calls, and S3's endpoint differs from bucket to bucket.
    cacheMiddleware: false,
    // Emulators have no host name for each bucket.
    forcePathStyle: Boolean(aws.endpoint ?? process.env.AWS_ENDPOINT_URL),
    // Otherwise a presigned URL carries checksum parameters that a plain HTTP client cannot honour.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
  });
}

export function createS3(aws: AwsOptions): Objects {
  const client = createS3Client(aws);
  return {
    async get(Bucket, Key, maxBytes = Number.POSITIVE_INFINITY) {
      const { Body, ContentLength = 0 } = await client.send(new GetObjectCommand({ Bucket, Key }));
      if (ContentLength <= maxBytes) return (await Body?.transformToString()) ?? '';
      await Body?.transformToWebStream().cancel();
      throw new InputError('too_large', `the message is over the limit of ${formatBytes(maxBytes)}`);
    },

    async put(Bucket, Key, text) {
      await client.send(
        new PutObjectCommand({ Bucket, Key, Body: Buffer.from(text), ContentType: 'application/json' }),
      );
    },

    async list(Bucket, Prefix) {
      const keys: string[] = [];
      let ContinuationToken: string | undefined;
      do {
        const page = await client.send(new ListObjectsV2Command({ Bucket, Prefix, ContinuationToken }));
        keys.push(...(page.Contents ?? []).flatMap(({ Key }) => Key ?? []));
        ContinuationToken = page.NextContinuationToken;
      } while (ContinuationToken);
      return keys;
    },

    async remove(Bucket, Key) {
      await client.send(new DeleteObjectCommand({ Bucket, Key }));
    },

    presign: (Bucket, Key, milliseconds) =>
      getSignedUrl(client, new GetObjectCommand({ Bucket, Key }), { expiresIn: Math.ceil(milliseconds / 1000) }),
  };
}
