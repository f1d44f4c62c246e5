import { createReadStream, createWriteStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { GetObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import type { AwsOptions } from './clients.ts';
import { createS3Client, type Serving } from './s3.ts';

/** Objects as local files. They are streamed, and take as long as `signal` allows. */
export interface Files {
  download(bucket: string, key: string, path: string, signal: AbortSignal): Promise<void>;
  upload(bucket: string, key: string, file: Upload, signal: AbortSignal): Promise<void>;
}

interface Upload extends Serving {
  /** Bytes, or a path. */
  readonly content: Uint8Array | string;
  readonly size: number;
}

/** The SDK can repeat a request only if it holds the body. */
const HELD_BYTES = 4_194_304;

export function createFiles(aws: AwsOptions): Files {
  const client = createS3Client(aws, 0);
  return {
    async download(Bucket, Key, path, signal) {
      const { Body } = await client.send(new GetObjectCommand({ Bucket, Key }), { abortSignal: signal });
      await pipeline(Body as Readable, createWriteStream(path), { signal });
    },

    async upload(Bucket, Key, { content, size, type, disposition }, signal) {
      const open = size <= HELD_BYTES ? readFile : createReadStream;
      const Body = typeof content === 'string' ? await open(content) : content;
      const about = { ContentLength: size, ContentType: type, ContentDisposition: disposition };
      await client.send(new PutObjectCommand({ Bucket, Key, Body, ...about }), { abortSignal: signal });
    },
  };
}
