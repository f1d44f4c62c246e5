// In the functions' bundles, these names come from s3-sdk.ts: add a new one there too.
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

/** The headers with which S3 answers a browser. */
export interface Serving {
  readonly type: string;
  readonly disposition: string;
}

export interface Objects {
  get(bucket: string, key: string, maxBytes?: number): Promise<string>;
  put(bucket: string, key: string, content: string | Buffer, type?: string): Promise<void>;
  list(bucket: string, prefix: string): Promise<string[]>;
  remove(bucket: string, key: string): Promise<void>;
  /** A GET for one object. It also dies with the signer's credentials, so sign just before use. */
  presign(bucket: string, key: string, milliseconds: number, serving?: Serving): Promise<string>;
}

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

    async put(Bucket, Key, content, ContentType = 'application/json') {
      await client.send(new PutObjectCommand({ Bucket, Key, Body: Buffer.from(content), ContentType }));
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

    presign(Bucket, Key, milliseconds, serving) {
      const input = {
        Bucket,
        Key,
        ResponseContentType: serving?.type,
        ResponseContentDisposition: serving?.disposition,
      };
      return getSignedUrl(client, new GetObjectCommand(input), { expiresIn: Math.ceil(milliseconds / 1000) });
    },
  };
}
